"""Parses an authenticated request into events, and applies the source's settings to them."""

import gzip
import io
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from json import JSONDecodeError

from hookwell.config.settings import Source
from hookwell.domain.discriminators import build_discriminator
from hookwell.domain.keys import EventKey, normalize_identifier, normalize_tenant
from hookwell.domain.record import UNREADABLE, Content, IncomingEvent
from hookwell.domain.request_errors import PayloadTooLargeError
from hookwell.ingest.gateway import MAX_BODY_BYTES
from hookwell.ingest.headers import ALTERED_HEADER, select_headers
from hookwell.ingest.projection import filter_content
from hookwell.providers import Notice, Payload, Provider, Request, Secret, batch, fingerprint, to_text
from hookwell.providers.common.generic_provider import NO_ID, GenericProvider, generate_id
from hookwell.providers.common.notice import NumericId, compute_digest, digest_payload
from hookwell.providers.common.selectors import Selector, is_in_body, select
from hookwell.providers.common.verification import PARSE_ERRORS


def parse_events(
    source: Source, provider: Provider, request: Request, secret: Secret, tenant: str | None = None
) -> list[IncomingEvent]:
    """Return the request's events, or one event of type `unreadable` if the body cannot be parsed.

    `tenant` is the one whose secret authenticated the request, if the source has `tenants`.

    Raises:
        PayloadTooLargeError: The decompressed body exceeds the size or nesting limit.
    """
    redacted_request = provider.redact(request)
    headers = select_headers(request, redacted_request, secret)
    try:
        notices = batch(provider.read(_decompress_body(request), secret))
        return [
            _build_event(source, notice, index, request, headers, tenant)
            for index, notice in enumerate(notices)
        ]
    except PARSE_ERRORS as error:
        # `keep` guarantees that no other field is stored, and an unparseable body cannot be filtered.
        content = (
            Content({}, Payload(b"", "bytes"))
            if source.keep
            else Content(headers, Payload(redacted_request.body, "bytes"))
        )
        is_always_new = isinstance(provider, GenericProvider) and provider.id == NO_ID and not source.identity
        id = generate_id() if is_always_new else compute_digest(redacted_request.body)
        key = EventKey(source.name, id, tenant or _select_tenant(source, Payload(b"{}"), request, None))
        return [
            IncomingEvent(
                key=key,
                type=UNREADABLE,
                subject=None,
                occurred_at=None,
                received_at=request.received_at,
                content=content,
                parse_error=_describe_parse_error(error),
            )
        ]


def is_ignored(source: Source, event: IncomingEvent) -> bool:
    """Return whether the event's type matches the source's `ignore` patterns."""
    return event.type != UNREADABLE and any(fnmatchcase(event.type, pattern) for pattern in source.ignore)


def mark_as_altered(event: IncomingEvent) -> IncomingEvent:
    """Mark an event whose body is not the sender's exact bytes, in a header that is stored with it."""
    headers = {**event.content.headers, ALTERED_HEADER: "invalid-utf-8"}
    return replace(event, content=replace(event.content, headers=headers))


def _build_event(
    source: Source,
    notice: Notice,
    index: int,
    request: Request,
    headers: Mapping[str, str],
    tenant: str | None,
) -> IncomingEvent:
    payload, id, subject = notice.payload, notice.id, notice.subject
    if (
        source.identity or source.subject or source.keep or source.tenant_selector
    ) and not payload.retains_literals:
        payload = replace(payload, retains_literals=True)
    if source.identity:
        values = [select(selector, payload, request, event_type=notice.type) for selector in source.identity]
        # Headers and parameters are shared by a batch, so only `index` can distinguish its events.
        is_shared = index > 0 and not any(map(is_in_body, source.identity))
        id = _build_identity([*values, index] if is_shared else values)
        notice = replace(notice, legacy_id=None, discriminator=None, revision=None)
    id = id or digest_payload(payload)
    legacy_id = id.rounded if isinstance(id, NumericId) else notice.legacy_id
    if source.subject:
        subject = _select_first_text(source.subject, payload, request, notice.type)
    tenant = tenant or _select_tenant(source, payload, request, notice.type)
    return IncomingEvent(
        key=EventKey(source.name, normalize_identifier(str(id)), tenant),
        legacy_id=legacy_id and normalize_identifier(legacy_id),
        discriminator=_build_discriminator(notice),
        type=normalize_identifier(notice.type or "unknown"),
        subject=normalize_identifier(subject) if subject else None,
        occurred_at=None if notice.occurred_at is None else round(notice.occurred_at, 6),
        received_at=request.received_at,
        content=filter_content(source.keep, headers, payload) if source.keep else Content(headers, payload),
    )


def _select_tenant(source: Source, payload: Payload, request: Request, event_type: str | None) -> str:
    """Return an empty string if no selector has a value, as in an event about the platform itself."""
    text = _select_first_text(source.tenant_selector, payload, request, event_type)
    return normalize_tenant(text) if text else ""


def _select_first_text(
    selectors: Sequence[Selector], payload: Payload, request: Request, event_type: str | None
) -> str | None:
    values = (select(selector, payload, request, event_type=event_type) for selector in selectors)
    return next(filter(None, map(to_text, values)), None)


def _build_discriminator(notice: Notice) -> str | None:
    value = notice.revision or notice.discriminator
    if not value:
        return None
    return build_discriminator(
        value, is_revision=bool(notice.revision), period_seconds=notice.discriminator_period
    )


def _describe_parse_error(error: Exception) -> str:
    """Omit the error's message, which could quote a field that `keep` excludes."""
    if isinstance(error, JSONDecodeError):
        return f"the body is not JSON: {error.msg}, at line {error.lineno}, column {error.colno}"
    return f"the body is not laid out as the provider documents ({type(error).__name__})"


def _build_identity(values: Sequence[object]) -> str | None:
    """Return None if a value is missing, because an id from the others could merge distinct events."""
    if any(value is None or value == "" for value in values):
        return None
    return (to_text(values[0]) if len(values) == 1 else None) or fingerprint(*values)


def _decompress_body(request: Request) -> Request:
    # A REST API decompresses the body but keeps the header, so check the magic number too.
    if "gzip" not in request.headers.get("content-encoding", "").lower() or request.body[:2] != b"\x1f\x8b":
        return request
    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(request.body)).read(MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError("the body is not valid gzip") from error
    if len(body) > MAX_BODY_BYTES:
        raise PayloadTooLargeError(f"the body decompresses to more than {MAX_BODY_BYTES} bytes")
    return replace(request, body=body)
