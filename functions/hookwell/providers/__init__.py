"""Providers: they authenticate a request, parse its events and build the response. See `catalog/`."""

from typing import TYPE_CHECKING, Any

from hookwell.domain.constants import DAY, HOUR, MINUTE
from hookwell.domain.payload import Payload, batch
from hookwell.domain.request_errors import Forged
from hookwell.providers.common.definitions import get_provider_class, list_provider_names
from hookwell.providers.common.notice import Notice, fingerprint, first, join_non_empty, moment, to_text
from hookwell.providers.common.provider import Proof, Provider
from hookwell.providers.common.request import FORM, Reply, Request
from hookwell.providers.common.secret import Secret
from hookwell.providers.common.signatures import (
    hmac_base64,
    hmac_hex,
    listed,
    parse_integer_timestamp,
    require_match,
)

if TYPE_CHECKING:
    from hookwell.providers.common.header_signature import HeaderSignature

__all__ = [
    "DAY",
    "FORM",
    "HOUR",
    "MINUTE",
    "Forged",
    "HeaderSignature",
    "Notice",
    "Payload",
    "Proof",
    "Provider",
    "Reply",
    "Request",
    "Secret",
    "batch",
    "fingerprint",
    "first",
    "get_provider_class",
    "hmac_base64",
    "hmac_hex",
    "join_non_empty",
    "list_provider_names",
    "listed",
    "moment",
    "parse_integer_timestamp",
    "require_match",
    "to_text",
]


def __getattr__(name: str) -> Any:
    if name == "HeaderSignature":  # only custom providers use it, so the others do not pay for its import
        from hookwell.providers.common.header_signature import HeaderSignature

        return HeaderSignature
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
