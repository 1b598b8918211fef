"""Twilio: form and GET callbacks, and JSON ones such as Event Streams. The signature covers the URL."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from urllib.parse import urlsplit

from hookwell.domain.payload import parse_form
from hookwell.domain.request_errors import SignatureMismatchError
from hookwell.providers import (
    DAY,
    FORM,
    Forged,
    Notice,
    Payload,
    Proof,
    Provider,
    Reply,
    Request,
    Secret,
    first,
    hmac_base64,
    join_non_empty,
    listed,
    require_match,
)
from hookwell.providers.cloudevents import parse_cloud_event
from hookwell.providers.common.notice import compute_digest, parse_time
from hookwell.providers.common.signatures import unescape_url

SIGNATURE_HEADER = "x-twilio-signature"
_SETTINGS_HEADER = "x-twilio-webhooks-signature-settings"
_BODY_HASH_PARAMETER = "bodySHA256"
_ALGORITHMS = {"HMAC_SHA1": "sha1", "HMAC_SHA256": "sha256"}

_TOKEN_HEADER = "i-twilio-idempotency-token"
_ACTIVE_CALL_STATUSES = ("queued", "initiated", "ringing", "in-progress")
_MAX_CALL_SECONDS = DAY
_RETRY_COUNT = re.compile(r"(?<=RetryCount)[0-9]+")

# The field that identifies a callback's kind, and the prefix of its type. The more specific come first:
# a recording's callback also describes its call, and a WhatsApp status also has an EventType.
_TYPE_PREFIXES = {
    "MessageStatus": "message",
    "EventType": "",
    "StatusCallbackEvent": "",
    "TranscriptionStatus": "transcription",
    "RecordingStatus": "recording",
    "SmsStatus": "message",
    "CallStatus": "call",
}
# A prefix of the type, and the field that identifies the object of such a callback.
_SUBJECT_FIELDS = {
    "onMessage": "MessageSid",
    "onParticipant": "ParticipantSid",
    "onDelivery": "DeliveryReceiptSid",
    "onUser": "UserSid",
    "participant-": "CallSid",
    "transcription.": "TranscriptionSid",
    "recording.": "RecordingSid",
}
_DEFAULT_SUBJECT_FIELDS = ("ConversationSid", "ConferenceSid", "MessageSid", "CallSid", "ResourceSid")


@dataclass(frozen=True, kw_only=True)
class Twilio(Provider):
    proof_headers = (SIGNATURE_HEADER,)
    methods = ("POST", "GET")

    def verify(self, request: Request, secret: Secret) -> Proof:
        _verify_signed_content(request, secret)
        return Proof()

    def read(self, request: Request, secret: Secret) -> list[Notice]:
        if _BODY_HASH_PARAMETER not in request.parameters:
            event = Payload(request.query.encode() if request.method == "GET" else request.body, "form")
        elif isinstance(request.json.data, list):
            return [parse_cloud_event(item) for item in request.json.split_items(request.json.data)]
        else:
            event = request.json
        # Fields are signed without separators, so any other split of them must get the same id.
        content = _verify_signed_content(request, secret)
        first_attempt_content = _RETRY_COUNT.sub("0", content)
        type = _read_type(event)
        subject_fields = [name for prefix, name in _SUBJECT_FIELDS.items() if (type or "").startswith(prefix)]
        notice = Notice(
            payload=event,
            id=compute_digest(first_attempt_content.encode()),
            legacy_id=None if content == first_attempt_content else compute_digest(content.encode()),
            discriminator=request.headers.get(_TOKEN_HEADER) if _can_repeat(event, content) else None,
            discriminator_period=_MAX_CALL_SECONDS,
            type=type,
            subject=first(event, *(subject_fields or _DEFAULT_SUBJECT_FIELDS)),
            occurred_at=parse_time(event.get("Timestamp")),
        )
        return [notice]

    def reply(self, request: Request, secret: Secret) -> Reply:
        return Reply(200, '<?xml version="1.0" encoding="UTF-8"?><Response/>', {"content-type": "text/xml"})

    def sign(self, request: Request, secret: Secret) -> Request:
        if request.body and request.media_type != FORM:
            request = request.with_parameter(_BODY_HASH_PARAMETER, hashlib.sha256(request.body).hexdigest())
        signed = (request.full_url + _concatenate_fields(request)).encode()
        return request.with_headers(
            {SIGNATURE_HEADER: hmac_base64(secret.key, signed, _read_algorithm(request))}
        )


def _can_repeat(event: Payload, signed_content: str) -> bool:
    """Return whether a distinct callback can have equal fields, as when a caller presses one digit twice.

    The token is not signed, so for any other callback it would only let a captured request be replayed.
    """
    return event.get("CallStatus") in _ACTIVE_CALL_STATUSES and "SequenceNumber" not in signed_content


def _verify_signed_content(request: Request, secret: Secret) -> str:
    """Return the signed query and fields, or raise `Forged`. Twilio encodes the URL inconsistently."""
    signatures, algorithm, fields = (
        request.require_header(SIGNATURE_HEADER).split(","),
        _read_algorithm(request),
        _concatenate_fields(request),
    )
    query = request.full_url.removeprefix(request.url)
    encoded_queries = (
        query,
        unescape_url(query, "'@:"),
        query.replace("%20", "+"),
        query.replace("+", "%20"),
    )
    for encoded_query, url in product(dict.fromkeys(encoded_queries), _list_url_variants(request.url)):
        with suppress(Forged):
            require_match(
                hmac_base64(secret.key, (url + encoded_query + fields).encode(), algorithm), signatures
            )
            return encoded_query + fields
    raise SignatureMismatchError


def _concatenate_fields(request: Request) -> str:
    if (expected_hash := request.parameters.get(_BODY_HASH_PARAMETER)) is not None:
        if expected_hash != hashlib.sha256(request.body).hexdigest():
            raise Forged(f"the body does not match {_BODY_HASH_PARAMETER}")
        return ""
    if request.body and request.media_type != FORM:
        raise Forged(f"the body is not a form, and the URL has no {_BODY_HASH_PARAMETER}")
    return "".join(name + value for name, value in sorted(set(parse_form(request.body))))


def _read_algorithm(request: Request) -> str:
    algorithm_names = listed(request.headers.get(_SETTINGS_HEADER, ""), "algorithm") or ["HMAC_SHA1"]
    if algorithm := _ALGORITHMS.get(algorithm_names[0].upper()):
        return algorithm
    raise Forged(f"the {_SETTINGS_HEADER} header names an unknown algorithm")


def _list_url_variants(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    default_port = 443 if parts.scheme == "https" else 80
    host = parts.netloc.rpartition(":")[0] if parts.port else f"{parts.netloc}:{default_port}"
    return url, parts._replace(netloc=host).geturl()


def _read_type(event: Payload) -> str | None:
    types = (
        join_non_empty(kind, value) for name, kind in _TYPE_PREFIXES.items() if (value := event.get(name))
    )
    return next(types, None) or (first(event, "type") if event.get("specversion") else None)
