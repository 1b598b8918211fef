"""A handler's flow-control options, validated."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

from hookwell.api.event import Event

MAX_LIMIT = 100_000
DEFAULT_MAX_WAIT_FACTOR = 10
"""By default, a debounced subject runs at the latest after this many times `debounce`."""

_KEYWORDS = ("tenant", "subject")
_PATH_SYNTAX_ERRORS = re.compile(
    r"""
    ^(header|query|envelope): | ^\$\. | \[\d+\] | [{}*]  # a source's selector, or JSONPath
    | (^|\.)(\s|\.|$) | \s$                            # an empty step, or a stray space
    """,
    re.VERBOSE,
)
_PERIOD_SECONDS = {"s": 1, "m": 60, "h": 3600}

type KeySelector = str | Callable[[Event[Any]], str | None]


@dataclass(frozen=True)
class Rate:
    count: int
    period_seconds: int

    @classmethod
    def parse(cls, text: object) -> Self:
        match = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([smh])\s*", text) if isinstance(text, str) else None
        if not match or not 1 <= int(match[1]) <= MAX_LIMIT:
            raise ValueError(
                f'throttle={text!r}: write a count from 1 to {MAX_LIMIT}, then "/s", "/m" or "/h"'
            )
        return cls(int(match[1]), _PERIOD_SECONDS[match[2]])


@dataclass(frozen=True, kw_only=True)
class Limits:
    throttle: Rate | None = None
    max_concurrency: int | None = None
    key: KeySelector | None = None
    debounce_seconds: float = 0
    debounce_max_wait_seconds: float = 0

    @classmethod
    def from_options(
        cls,
        throttle: str | None,
        max_concurrency: int | None,
        limit_key: KeySelector | None,
        debounce: float | timedelta | None,
        debounce_max_wait: float | timedelta | None,
    ) -> Self:
        """Build the limits from the arguments of `App.on`. Raises `ValueError` if one is invalid."""
        if max_concurrency is not None and not (
            type(max_concurrency) is int and 1 <= max_concurrency <= MAX_LIMIT
        ):
            raise ValueError(f"{max_concurrency=}: use an integer from 1 to {MAX_LIMIT}")
        if limit_key is not None and throttle is None and max_concurrency is None:
            raise ValueError("limit_key= only applies with throttle= or max_concurrency=")
        if limit_key is not None and not (callable(limit_key) or (limit_key and isinstance(limit_key, str))):
            raise ValueError(f'{limit_key=}: use "tenant", "subject", a path into the payload, or a function')
        if isinstance(limit_key, str):
            _validate_key_path(limit_key)
        if debounce is None and debounce_max_wait is not None:
            raise ValueError("debounce_max_wait= only applies with debounce=")
        delay = _to_seconds("debounce", debounce)
        max_wait = _to_seconds("debounce_max_wait", debounce_max_wait) or delay * DEFAULT_MAX_WAIT_FACTOR
        if max_wait < delay:
            raise ValueError(f"debounce_max_wait ({max_wait:g} s) must be at least debounce ({delay:g} s)")
        return cls(
            throttle=None if throttle is None else Rate.parse(throttle),
            max_concurrency=max_concurrency,
            key=limit_key,
            debounce_seconds=delay,
            debounce_max_wait_seconds=max_wait,
        )


def _validate_key_path(path: str) -> None:
    """Raise `ValueError` if `path` is a mistyped keyword, or has a syntax that no payload would match."""
    if path in _KEYWORDS:
        return
    from difflib import get_close_matches  # keeps other cold starts short

    name = path.strip().casefold().removeprefix("event.")
    for keyword in get_close_matches(name, _KEYWORDS, n=1, cutoff=0.8):
        if abs(len(name) - len(keyword)) <= 1:  # `tenant_id` is a field
            raise ValueError(
                f'limit_key={path!r}: did you mean "{keyword}"? For a payload field with that name, pass a '
                "function of the event"
            )
    if _PATH_SYNTAX_ERRORS.search(path):
        raise ValueError(
            f'limit_key={path!r} is not a path into the payload; write one such as "data.items.0.id", or '
            "pass a function of the event"
        )


def _to_seconds(name: str, value: object) -> float:
    if value is None:
        return 0
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(seconds, bool) or not isinstance(seconds, (int, float)) or not 0 < seconds < math.inf:
        raise ValueError(f"{name}={value!r}: use a positive number of seconds, or a timedelta")
    return seconds
