"""The part of a declarative provider that every scheme shares: events, handshakes and responses."""

import re
import secrets
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from hookwell.domain.payload import Payload
from hookwell.domain.request_errors import Forged
from hookwell.providers.common.body_fields import write_fields
from hookwell.providers.common.notice import Notice, parse_time
from hookwell.providers.common.provider import Proof, Provider
from hookwell.providers.common.request import Reply, Request
from hookwell.providers.common.responses import render_response, validate_response
from hookwell.providers.common.secret import Secret
from hookwell.providers.common.selectors import (
    Selector,
    SelectorContext,
    is_in_body,
    matches_glob,
    to_list,
    validate_selector,
)

if TYPE_CHECKING:
    from hookwell.providers.handshakes import Handshake

NO_ID = "none"
"""The value of `id` that makes every request a new event."""
RANDOM_ID_PREFIX = "random:"
_OFFERED_SECRET = re.compile(r"[!-~]{1,512}")


# Each generated dataclass method costs cold-start time, so abstract classes have none that they can omit.
@dataclass(frozen=True, kw_only=True, init=False, eq=False, repr=False)
class GenericProvider(Provider):
    """A provider that is configured by data. A scheme implements `verify_credentials` and `sign`."""

    id: Selector = None
    """A selector, `digest`, or `none` (every request is new). Required, unless the source sets `identity`."""
    types_without_id: Sequence[str] = ()
    """Types or globs that are treated as with `id = "none"`, because their equal bodies can be distinct."""
    discriminator: Selector = None
    """A selector for a value that distinguishes events which share an `id`."""
    revision: Selector = None
    """A selector for details that can change under one `id`. A change gets the type `<type>.revised`."""
    type: Selector = "type"
    """A selector for the event's type."""
    subject: Selector = None
    """A selector for the business object that the event is about."""
    time: Selector = None
    """A selector for the time at which the event occurred."""
    items: Selector = None
    """The list of events in a batch; `.` if the body is that list."""
    format: Literal["json", "form", "form-payload", "ndjson", "bytes"] | None = None
    """By default, a form if the content type says so, else JSON. `form-payload` also accepts plain JSON."""
    handshakes: Sequence[dict[str, Any]] = ()
    """The requests that test the endpoint, each with its response. They are never stored."""
    response: dict[str, Any] | None = None
    """The success response: `status`, `text` or `json`, and `headers`."""
    sensitive_headers: Sequence[str] = ()
    """Headers that are never stored, in addition to those that the scheme reads credentials from."""
    sensitive_fields: Sequence[str] = ()
    """Paths in the body that are blanked before it is stored."""
    secret_prefix: str = ""
    """The prefix of a secret that is generated for local runs."""
    secret_length: int = 48
    """The length of a generated secret, without its prefix."""
    methods: Sequence[str] = ("POST",)  # type: ignore[misc,assignment]
    """The HTTP methods that carry events. Those of `handshakes` are added."""
    secret_fields: Sequence[str] = ("secret",)  # type: ignore[misc,assignment]
    """The fields that the source's secret must have."""
    retry_period: float = 0  # type: ignore[misc]
    """For how many seconds after an event the sender may send it again."""

    def __post_init__(self) -> None:
        selectors = (self.id, self.discriminator, self.revision, self.type, self.subject, self.time)
        for selector in filter(None, (*selectors, self.items)):
            validate_selector(selector)
        if self.format == "ndjson" and (self.credential_fields or self.sensitive_fields):
            raise ValueError('format = "ndjson" cannot blank a token or `sensitive_fields` in the body')
        if self.discriminator and self.revision:
            raise ValueError("set `discriminator` or `revision`, not both")
        for path in self.sensitive_fields:
            validate_selector(path, allow_wildcard=True)
        if self.format == "ndjson":
            if self.items not in (None, "."):
                raise ValueError('with format = "ndjson" each line is an event; remove `items`')
            object.__setattr__(self, "items", ".")
        if self.items and self.id and not is_in_body(self.id):
            raise ValueError("with `items`, `id` must be a field of each item, or they would all share one")
        if self.response is not None:
            validate_response(self.response)
        methods, secret_fields = list(self.methods), list(self.secret_fields)
        if not secret_fields and self.needs_secret:
            raise ValueError('secret_fields = [] leaves nothing to authenticate with; list "secret"')
        for handshake in self._handshakes:
            if handshake.method == "POST" and not handshake.conditions:
                raise ValueError("a POST handshake needs `when`, or it would match and discard every event")
            methods.append(handshake.method)
            secret_fields += handshake.secret_fields
        object.__setattr__(self, "methods", tuple(dict.fromkeys(methods)))
        object.__setattr__(self, "secret_fields", tuple(dict.fromkeys(secret_fields)))

    def __eq__(self, other: object) -> bool:
        return self.__class__ is other.__class__ and all(
            getattr(self, option.name) == getattr(other, option.name) for option in fields(self)
        )

    def __hash__(self) -> int:
        return hash(self.__class__)  # options may be lists and tables

    @abstractmethod
    def verify_credentials(self, request: Request, secret: Secret) -> Proof:
        """Raise `Forged` unless the request has the scheme's signature or token for `secret`."""

    @property
    def needs_secret(self) -> bool:
        """False for a scheme whose keys are public and are not stored in the source's secret."""
        return True

    @property
    def credential_headers(self) -> Sequence[str]:
        """The headers that the scheme reads credentials from. They may be glob patterns."""
        return ()

    @property
    def credential_fields(self) -> Sequence[str]:
        """The paths in the body that the scheme reads credentials from."""
        return ()

    @property
    def proof_headers(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(name.lower() for name in (*self.credential_headers, *self.sensitive_headers))

    @property
    def sends_batches(self) -> bool:
        return bool(self.items)

    def verify(self, request: Request, secret: Secret) -> Proof:
        handshake = self._find_handshake(request)
        if handshake and handshake.authentication != "provider":
            # `handshake` finds the same entry, so this request is never read as an event.
            handshake.authenticate(self._build_context(request), secret)
            return Proof()
        if (
            not handshake
            and request.method != "POST"
            and any(h.method == request.method for h in self._handshakes)
        ):
            raise Forged(f"a {request.method} request must be a handshake, and this one matches none")
        return self.verify_credentials(request, secret)

    def is_public_handshake(self, request: Request) -> bool:
        handshake = self._find_handshake(request)
        return handshake is not None and handshake.authentication == "none"

    def handshake(self, request: Request, secret: Secret) -> Reply | None:
        handshake = self._find_handshake(request)
        return handshake.build_response(self._build_context(request), secret) if handshake else None

    @property
    def offers_secret(self) -> bool:
        is_overridden = type(self).read_offered_secret is not GenericProvider.read_offered_secret
        return is_overridden or any("offered_secret" in handshake.table for handshake in self._handshakes)

    def read_offered_secret(self, request: Request) -> str | None:
        handshake = self._find_handshake(request)
        text = handshake.read_offered_secret(self._build_context(request)) if handshake else None
        if text and not _OFFERED_SECRET.fullmatch(text):
            raise Forged("an offered secret must have 1 to 512 printable ASCII characters, without spaces")
        return text

    def read(self, request: Request, secret: Secret) -> list[Notice]:
        envelope = self._blank_fields(self.parse_payload(request))
        _ = envelope.data  # a body that does not parse must fail here, whatever the selectors are
        candidates = map(SelectorContext(envelope, request, envelope).select, to_list(self.items))
        items = next((value for value in candidates if isinstance(value, list)), None)
        events = [envelope] if items is None else envelope.split_items(items)
        return [self.build_notice(SelectorContext(event, request, envelope)) for event in events]

    def build_notice(self, context: SelectorContext) -> Notice:
        """Return the event whose payload is in `context`."""
        context.event_type = context.select_text(self.type)
        has_no_id = self.id == NO_ID or matches_glob(context.event_type, list(self.types_without_id))
        return Notice(
            payload=context.payload,
            id=generate_id() if has_no_id else context.select_text(self.id),
            discriminator=context.select_text(self.discriminator),
            revision=context.select_text(self.revision),
            type=context.event_type,
            subject=context.select_text(self.subject),
            occurred_at=parse_time(context.select(self.time)),
        )

    def parse_payload(self, request: Request) -> Payload:
        """Return the request's body in its `format`. It is parsed on first use."""
        if self.format in ("form", "bytes"):
            return Payload(request.body, self.format)
        if self.format == "ndjson":
            lines = filter(bytes.strip, request.body.splitlines())
            return Payload(b"[" + b",".join(lines) + b"]", retains_literals=True)
        if self.format != "json" and request.is_form:
            return Payload(request.body, self.format or "form")
        return request.json

    def reply(self, request: Request, secret: Secret) -> Reply:
        if self.response is None:
            return super().reply(request, secret)
        return render_response(self.response, self._build_context(request), secret)

    def redact(self, request: Request) -> Request:
        patterns = list(self.proof_headers)
        headers = {name: value for name, value in request.headers.items() if not matches_glob(name, patterns)}
        try:
            payload = self.parse_payload(request)
            blanked = self._blank_fields(payload)
            body = request.body if blanked is payload else blanked.body
        except ValueError, KeyError:  # it has no fields to blank, and is stored as an unreadable event
            body = request.body
        return Request(body=body, received_at=request.received_at, headers=headers)

    def generate_secret(self) -> Secret:
        values = {
            name: secrets.token_hex(self.secret_length)[: self.secret_length] for name in self.secret_fields
        }
        return Secret.of(
            {name: self.secret_prefix * (name == "secret") + text for name, text in values.items()}
        )

    def _blank_fields(self, payload: Payload) -> Payload:
        paths = [*self.credential_fields, *self.sensitive_fields]
        return write_fields(payload, paths, "") if paths else payload

    def _build_context(self, request: Request) -> SelectorContext:
        payload = self.parse_payload(request)
        return SelectorContext(payload, request, payload)

    def _find_handshake(self, request: Request) -> Handshake | None:
        if not self.handshakes:
            return None
        context = self._build_context(request)
        return next((handshake for handshake in self._handshakes if handshake.matches_request(context)), None)

    @cached_property
    def _handshakes(self) -> list[Handshake]:
        if not self.handshakes:
            return []
        from hookwell.providers.handshakes import build_handshake

        return [build_handshake(table) for table in self.handshakes]


def generate_id() -> str:
    return f"{RANDOM_ID_PREFIX}{secrets.token_hex(16)}"
