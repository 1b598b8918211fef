"""The interface that every provider implements."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from hookwell.domain.constants import MINUTE
from hookwell.providers.common.notice import Notice
from hookwell.providers.common.request import Reply, Request
from hookwell.providers.common.secret import Secret


@dataclass(frozen=True, kw_only=True)
class Proof:
    """The result of verifying an authentic request."""

    signed_at: float | None = None
    """The signed time in seconds, where the scheme has one. It is checked against `tolerance`."""
    binding: bytes | None = None
    """The decoded signature, if it does not cover the body. It is then accepted with one body only."""


@dataclass(frozen=True, kw_only=True)
class Provider(ABC):
    """A signature scheme and a payload layout. The fields are the source's options in `hookwell.toml`."""

    tolerance: float = 5 * MINUTE
    """The maximum difference between a signed time and the time of receipt, in seconds."""

    proof_headers: ClassVar[tuple[str, ...]] = ()
    """Lower-case names of the headers with signatures or credentials. They are never stored."""
    challenge_headers: ClassVar[Mapping[str, str]] = {}
    """Added to a 401, for senders that wait for a challenge before they send credentials."""
    methods: ClassVar[tuple[str, ...]] = ("POST",)
    """The HTTP methods that the source accepts."""
    secret_fields: ClassVar[tuple[str, ...]] = ("secret",)
    """The fields that a secret must have. Empty where the scheme needs no secret."""
    requires: ClassVar[tuple[str, ...]] = ()
    """Distributions to add to the ingest function's bundle."""
    retry_period: ClassVar[float] = 0
    """For how many seconds after an event the provider may send it again."""

    @property
    def sends_batches(self) -> bool:
        """Whether a request normally holds several events, which a header or parameter cannot identify."""
        return False

    @property
    def offers_secret(self) -> bool:
        """Whether `read_offered_secret` can return a secret. True for a class that overrides that method."""
        return type(self).read_offered_secret is not Provider.read_offered_secret

    @abstractmethod
    def verify(self, request: Request, secret: Secret) -> Proof:
        """Return the request's `Proof`, or raise `Forged` if it was not made with `secret`."""

    @abstractmethod
    def read(self, request: Request, secret: Secret) -> list[Notice]:
        """Return the events in a verified request. If this fails, the request is stored as a dead event."""

    @abstractmethod
    def sign(self, request: Request, secret: Secret) -> Request:
        """Return `request` signed with `secret`, as the provider would send it."""

    def handshake(self, request: Request, secret: Secret) -> Reply | None:
        """Return the response to a verified request that only tests the endpoint; None for any other."""
        return None

    def is_public_handshake(self, request: Request) -> bool:
        """Return whether `request` is a handshake that needs no secret, and so works before one is set."""
        return False

    def read_offered_secret(self, request: Request) -> str | None:
        """Return the secret that a handshake delivers. It is used only once an operator has adopted it."""
        return None

    def reply(self, request: Request, secret: Secret) -> Reply:
        """Return the response that the provider counts as success."""
        return Reply.json({"received": True})

    def redact(self, request: Request) -> Request:
        """Return `request` without credentials: the headers to store, and the body for if `read` fails."""
        headers = {name: value for name, value in request.headers.items() if name not in self.proof_headers}
        return Request(body=request.body, received_at=request.received_at, headers=headers)

    def generate_secret(self) -> Secret:
        """Return a random secret that can both sign and verify, for local runs and tests."""
        return Secret.of({name: secrets.token_hex(24) for name in self.secret_fields})
