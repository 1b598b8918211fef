"""One event, as a provider parses it from a request."""

import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Literal, Self

from hookwell.domain.json_numbers import COMPACT_SEPARATORS, dump_json, get_inexact_literal, iter_scalars
from hookwell.domain.payload import Payload

type TimeFormat = Literal["seconds", "milliseconds", "iso", "http-date"]

_MAX_SECONDS = 1e11  # in the year 5138; a larger number counts milliseconds or less


@dataclass(frozen=True, kw_only=True)
class Notice:
    """One event in a request."""

    payload: Payload
    """What handlers receive."""
    id: str | None
    """The same for every retry, and different for distinct events. None means the payload's digest."""
    type: str | None
    """The event's type. None is stored as `unknown`."""
    subject: str | None = None
    """The business object that the event is about."""
    occurred_at: float | None = None
    """When the event occurred, in seconds since the epoch."""
    discriminator: str | None = None
    """Events with one `id` are distinct if both have this and it differs."""
    discriminator_period: int | None = None
    """For an unsigned `discriminator`: the seconds after the first event for which it has an effect."""
    revision: str | None = None
    """Like `discriminator`, for details that can change: a later event gets the type `<type>.revised`."""
    legacy_id: str | None = None
    """The id under which an earlier version of the provider stored the event, if it is not `id`."""


class NumericId(str):
    """An id that depends on a non-integer number, with every digit of that number.

    `rounded` is the id that the nearest floats give. Records without a `legacy_id` are stored under it.
    The two differ only if a float changes a number's value: `10.50` and `10.5` give the same id.
    """

    rounded: str

    @classmethod
    def from_forms(cls, exact: str, rounded: str) -> Self:
        id = cls(exact)
        id.rounded = rounded
        return id


def to_text(value: object) -> str | None:
    """Return `value` as an id, type or subject; None unless it is a non-empty string or a number."""
    if isinstance(value, NumericId):
        return value
    if isinstance(value, float):
        return NumericId.from_forms(
            get_inexact_literal(value) or float.__repr__(value), float.__repr__(value)
        )
    if isinstance(value, (str, int)) and not isinstance(value, bool):
        return str(value) or None
    return None


def first(event: Payload, *paths: str) -> str | None:
    """Return the first non-empty string or number at `paths` in `event`, as text; None if there is none."""
    return next(filter(None, (to_text(event.get(path)) for path in paths)), None)


def join_non_empty(*values: object, by: str = ".") -> str | None:
    """Return the non-empty `values` joined with `by`, or None. For an id, use `fingerprint`."""
    return by.join(filter(None, map(to_text, values))) or None


def fingerprint(*values: object) -> str:
    """Return a digest of the JSON `values`. Unlike joining them, it never gives distinct values one id."""
    return _digest_json(values, separators=(", ", ": "), sort_keys=True)


def digest_payload(payload: Payload) -> str:
    """Return the id of an event that has no other: the digest of its bytes as received, or of its values."""
    if payload.is_reserialized:
        return _digest_json(payload.data, separators=COMPACT_SEPARATORS, sort_keys=False)
    return compute_digest(payload.body)


def _digest_json(data: object, *, separators: tuple[str, str], sort_keys: bool) -> str:
    if not any(isinstance(value, (float, NumericId)) for value in iter_scalars(data)):
        return compute_digest(json.dumps(data, separators=separators, sort_keys=sort_keys).encode())
    exact, rounded = (
        compute_digest(dump_json(data, dump_scalar, separators=separators, sort_keys=sort_keys).encode())
        for dump_scalar in (_dump_exact_scalar, _dump_rounded_scalar)
    )
    return NumericId.from_forms(exact, rounded)


def _dump_exact_scalar(value: object) -> str:
    return get_inexact_literal(value) or json.dumps(value)


def _dump_rounded_scalar(value: object) -> str:
    return json.dumps(value.rounded if isinstance(value, NumericId) else value)


def compute_digest(body: bytes) -> str:
    return f"sha256:{hashlib.sha256(body).hexdigest()}"


def moment(value: object, zone: tzinfo = UTC) -> float | None:
    """Return `value` in seconds since the epoch, or None if it is not a time.

    `value` is ISO 8601 text, in `zone` if it has no offset, or a Unix time in s, ms, µs or ns.
    """
    if (text := to_text(value)) is None:
        return None
    try:
        seconds = float(text)
    except ValueError:
        try:
            parsed = datetime.fromisoformat(text)
            seconds = parsed.replace(tzinfo=parsed.tzinfo or zone).timestamp()
        except ValueError:
            return None
        return seconds if 0 <= seconds < _MAX_SECONDS else None
    return next((seconds / unit for unit in (1, 1e3, 1e6, 1e9) if 0 <= seconds < _MAX_SECONDS * unit), None)


def parse_time(value: object) -> float | None:
    """Like `moment`, but also accepts an HTTP date."""
    if (seconds := moment(value)) is not None or not isinstance(value, str) or "," not in value:
        return seconds
    from email.utils import parsedate_to_datetime  # slow to import, and few senders need it

    try:
        return moment(parsedate_to_datetime(value).isoformat())
    except ValueError, OverflowError:
        return None


def format_time(seconds: float, time_format: TimeFormat) -> int | str:
    """Return `seconds` since the epoch in `time_format`. Raises `ValueError` for an unknown format."""
    match time_format:
        case "seconds":
            return int(seconds)
        case "milliseconds":
            return int(seconds * 1000)
        case "iso":
            return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
        case "http-date":
            from email.utils import formatdate

            return formatdate(seconds, usegmt=True)
    raise ValueError(f"unknown time format {time_format!r}; use seconds, milliseconds, iso or http-date")
