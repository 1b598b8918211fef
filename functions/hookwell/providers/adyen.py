"""Adyen's standard notifications, as JSON. Each item has its own signature, over eight of its fields."""

import json
from dataclasses import dataclass, replace
from typing import Any

from hookwell.domain.payload import get_by_path
from hookwell.providers import (
    Forged,
    Notice,
    Payload,
    Proof,
    Provider,
    Reply,
    Request,
    Secret,
    batch,
    fingerprint,
    hmac_base64,
    moment,
    require_match,
    to_text,
)

type Item = dict[str, Any]


_SIGNED_PATHS = (
    "pspReference",
    "originalReference",
    "merchantAccountCode",
    "merchantReference",
    "amount.value",
    "amount.currency",
    "eventCode",
    "success",
)
# Adyen's own rule for duplicates, and the outcome, so that a changed one is not dropped.
_IDENTITY_PATHS = ("merchantAccountCode", "pspReference", "eventCode", "success")


@dataclass(frozen=True, kw_only=True)
class Adyen(Provider):
    sends_batches = True

    def verify(self, request: Request, secret: Secret) -> Proof:
        key = secret.decode_key("hex")
        for item in _parse_items(request):
            require_match(
                _compute_signature(item, key),
                to_text(get_by_path(item, "additionalData.hmacSignature")) or "",
            )
            _require_unambiguous_fields(item)
        return Proof()

    def read(self, request: Request, secret: Secret) -> list[Notice]:
        return [
            Notice(
                payload=Payload.from_data({"live": request.json.get("live")} | _replace_signature(item, "")),
                id=":".join(_format_field(item, path) for path in _IDENTITY_PATHS),
                revision=fingerprint(
                    _replace_signature(item, "") | {"eventDate": None}
                ),  # a retry may change it
                type=to_text(item.get("eventCode")),
                subject=_read_subject(item),
                occurred_at=moment(item.get("eventDate")),
            )
            for item in _parse_items(request)
        ]

    def reply(self, request: Request, secret: Secret) -> Reply:
        return Reply.text("[accepted]")

    def redact(self, request: Request) -> Request:
        blanked = [_replace_signature(item, "") for item in _parse_items(request)]
        return replace(super().redact(request), body=_build_body(request, blanked))

    def sign(self, request: Request, secret: Secret) -> Request:
        key = secret.decode_key("hex")
        signed = [_replace_signature(item, _compute_signature(item, key)) for item in _parse_items(request)]
        return replace(request, body=_build_body(request, signed))


def _read_subject(item: Item) -> str | None:
    """Return the reference of a capture or refund, since a payment can have several; else the payment's."""
    if _format_field(item, "eventCode").startswith(("CAPTURE", "REFUND", "POSTPONED_REFUND")):
        return to_text(item.get("pspReference"))
    return to_text(item.get("originalReference") or item.get("pspReference"))


def _parse_items(request: Request) -> list[Item]:
    if not (entries := request.json.peek("notificationItems")):
        raise Forged("the body is not JSON with notificationItems; choose the JSON method in Adyen")
    return [entry["NotificationRequestItem"] for entry in batch(entries)]


def _build_body(request: Request, items: list[Item]) -> bytes:
    entries = [{"NotificationRequestItem": item} for item in items]
    return Payload.from_data(request.json.data | {"notificationItems": entries}).body


def _replace_signature(item: Item, signature: str) -> Item:
    return item | {"additionalData": (item.get("additionalData") or {}) | {"hmacSignature": signature}}


def _compute_signature(item: Item, key: bytes) -> str:
    return hmac_base64(key, ":".join(_format_field(item, path) for path in _SIGNED_PATHS).encode())


def _format_field(item: Item, path: str) -> str:
    value = get_by_path(item, path)
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _require_unambiguous_fields(item: Item) -> None:
    """Colons are not escaped, so if two fields could contain them, text could be moved between fields."""
    free_text_path = "pspReference" if item.get("eventCode") == "REPORT_AVAILABLE" else None  # a file's name
    if any(
        ":" in _format_field(item, path)
        for path in _SIGNED_PATHS
        if path not in ("merchantReference", free_text_path)
    ):
        raise Forged("a signed field other than merchantReference contains a colon")
