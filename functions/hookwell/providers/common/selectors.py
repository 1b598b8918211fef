"""Selectors: expressions in a definition or in `hookwell.toml` that read a value from an event.

A selector is a string (`data.id`, `header:x-id`, or a template such as `{account}/{data.id}`), a list of
alternatives, or a table with one of `_OPERATORS` and any of `_MODIFIERS`.
"""

import re
from base64 import urlsafe_b64decode
from collections.abc import Iterator, Mapping
from fnmatch import translate
from functools import lru_cache
from typing import Any

from hookwell.domain.payload import Payload, get_by_path, get_by_steps, parse_json
from hookwell.providers.common.notice import digest_payload, fingerprint, join_non_empty, parse_time, to_text
from hookwell.providers.common.request import Request

type Selector = Any
"""A string, list or table. `validate_selector` checks it, with better messages than a union type gives."""

WILDCARD = "*"
"""A path step that matches every item of a list and every field of an object, where that is allowed."""
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")

_SHARED_PREFIXES = ("header:", "query:", "envelope:")
_OPERATORS = {
    "select": object,
    "value": str,
    "join": list,
    "all": list,
    "latest": list,
    "path": list,
    "key": str,
    "digest_without": list,
}
_MODIFIERS = {
    "for_type": (str, list),
    "except_type": (str, list),
    "when": dict,
    "require_all": bool,
    "separator": str,
    "except": list,
    "decode": str,
    "then": str,
    "pattern": str,
    "map": dict,
    "default": str,
}
_NOT_A_SELECTOR = "is not a selector; write a path such as data.items.0.id, header:NAME, query:NAME or digest"
_SYNTAX_ERRORS = re.compile(
    r"""
    ^(?!header:|query:|envelope:)[^.:]*:  # an unknown prefix
    | ^\$\. | \]\. | [{}]                 # JSONPath, or an unbalanced brace
    | (^|[.:])(\s|\.|$) | \s$             # an empty step, or a stray space
    """,
    re.VERBOSE,
)


def to_list(value: Any) -> list[Any]:
    """Return the values of an option that takes one value or a list of them."""
    return list(value) if isinstance(value, (list, tuple)) else [] if value is None else [value]


class SelectorContext:
    """What selectors read from. `envelope` is the body that contains `payload`, if not the JSON."""

    def __init__(
        self,
        payload: Payload,
        request: Request,
        envelope: Payload | None = None,
        event_type: str | None = None,
    ) -> None:
        self.payload, self.request, self.envelope, self.event_type = payload, request, envelope, event_type

    def select(self, selector: Selector) -> Any:
        """Return the value of `selector`, or None. Raises `ValueError` if the payload does not parse."""
        if isinstance(selector, str):
            return self._render_template(selector) if "{" in selector else self._read_location(selector)
        if isinstance(selector, Mapping):
            return self._evaluate_table(selector)
        return next((value for value in map(self.select, to_list(selector)) if to_text(value)), None)

    def select_text(self, selector: Selector) -> str | None:
        return to_text(self.select(selector))

    def matches_conditions(self, conditions: Mapping[str, Any]) -> bool:
        """Return whether each selector is present (`true`), absent (`false`) or matches a glob pattern."""
        for selector, expected in conditions.items():
            value = self.select(selector)
            if isinstance(expected, bool):
                if (value is not None and value != "") != expected:
                    return False
            elif not matches_glob(
                str(value).lower() if isinstance(value, bool) else to_text(value), expected
            ):
                return False
        return True

    def _read_location(self, selector: str) -> Any:
        match selector.partition(":"):
            case (".", "", _):
                return self.payload.data
            case ("digest", "", _):
                return digest_payload(self.payload)
            case ("header", ":", name):
                return self.request.headers.get(name.lower())
            case ("query", ":", name):
                return self.request.parameters.get(name)
            case ("envelope", ":", path):
                return (self.envelope or self.request.json).peek(path)
            case _:
                return self.payload.get(selector)

    def _render_template(self, template: str) -> str | None:
        parts: list[Any] = PLACEHOLDER.split(template)  # literals at even indexes, selectors at odd ones
        parts[1::2] = map(self.select_text, parts[1::2])
        return None if None in parts else "".join(parts)

    def _evaluate_table(self, table: Mapping[str, Any]) -> Any:
        if "for_type" in table and not matches_glob(self.event_type, table["for_type"]):
            return None
        if "except_type" in table and matches_glob(self.event_type, table["except_type"]):
            return None
        if not self.matches_conditions(table.get("when", {})):
            return None
        value = self._apply_operator(table)
        if "decode" in table:
            value = _decode_json(value, table["decode"])
        if "then" in table:
            value = get_by_path(value, table["then"])
        if "pattern" in table:
            match = re.search(table["pattern"], to_text(value) or "")
            value = match and match[1 if match.re.groups else 0]
        if "map" in table:
            value = table["map"].get(to_text(value))
        return table.get("default") if value is None or value == "" else value

    def _apply_operator(self, table: Mapping[str, Any]) -> Any:
        match table:
            case {"select": selector}:
                return self.select(selector)
            case {"join": parts}:
                texts = [self.select_text(part) for part in parts]
                if table.get("require_all") and None in texts:
                    return None
                return join_non_empty(*texts, by=table.get("separator", "."))
            case {"latest": parts}:
                return max(
                    filter(parse_time, map(self.select, parts)),
                    key=lambda v: parse_time(v) or 0,
                    default=None,
                )
            case {"all": parts}:
                values = [self.select(part) for part in parts]
                # An id made of the remaining parts could merge distinct events.
                is_incomplete = any(
                    value is None or (value == "" and isinstance(part, str))
                    for part, value in zip(parts, values, strict=True)
                )
                return None if is_incomplete else fingerprint(*values)
            case {"path": parts}:
                steps: list[str] = []
                for part in parts:  # a selected step is one key, even if it has a dot
                    steps += part.split(".") if isinstance(part, str) else [self.select_text(part) or ""]
                return get_by_steps(self.payload.data, steps) if all(steps) else None
            case {"key": path}:
                keys = value if isinstance(value := self._read_location(path), dict) else ()
                return next((key for key in keys if key not in table.get("except", ())), None)
            case {"digest_without": paths}:
                data = self.payload.data
                for path in paths:
                    data = _replace_with_null(data, path)
                return fingerprint(data)
            case _:
                return table["value"]


def select(
    selector: Selector, payload: Payload, request: Request, *, event_type: str | None = None
) -> object:
    """Return the value of `selector` for the event `payload`, or None. `for_type` matches `event_type`."""
    return SelectorContext(payload, request, event_type=event_type).select(selector)


def matches_glob(text: str | None, patterns: str | list[str]) -> bool:
    return text is not None and bool(_compile_globs(*to_list(patterns)).match(text))


@lru_cache(1024)
def _compile_globs(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)")


def _decode_json(value: object, encoding: str) -> Any:
    if not isinstance(value, str):
        return None
    try:
        return parse_json(value.encode() if encoding == "json" else urlsafe_b64decode(value + "=="))
    except ValueError:
        return None


def _replace_with_null(data: dict[str, Any], path: str) -> dict[str, Any]:
    step, _, rest = path.partition(".")
    if not rest:
        return data | {step: None}
    return data | {step: _replace_with_null(data[step], rest)} if isinstance(data.get(step), dict) else data


def is_in_body(selector: Selector) -> bool:
    """Return whether `selector` depends on the event's own payload, and so can differ within a batch."""
    match selector:
        case str() if "{" in selector:
            return any(map(is_in_body, PLACEHOLDER.findall(selector)))
        case str():
            return not selector.startswith(_SHARED_PREFIXES)
        case {"select": inner} | {"key": inner}:
            return is_in_body(inner)
        case {"join": parts} | {"all": parts} | {"latest": parts}:
            return any(map(is_in_body, parts))
        case {}:
            return "value" not in selector
        case _:
            return all(map(is_in_body, selector))


def validate_selector[T](selector: T, *, allow_wildcard: bool = False) -> T:
    """Return `selector`, or raise `ValueError`: a mistyped id selects nothing, which could merge events."""
    if isinstance(selector, str):
        _validate_text(selector, allow_wildcard)
    elif isinstance(selector, Mapping):
        for operand in _validate_table(selector):
            validate_selector(operand)
    elif isinstance(selector, (list, tuple)) and selector:
        for alternative in selector:
            validate_selector(alternative, allow_wildcard=allow_wildcard)
    else:
        raise ValueError(f"{selector!r} {_NOT_A_SELECTOR}")
    return selector


@lru_cache(maxsize=4096)  # each instance of a provider validates the same selectors
def _validate_text(selector: str, allow_wildcard: bool) -> None:
    if not allow_wildcard and (names := PLACEHOLDER.findall(selector)):
        validate_selector(names)
        if re.search("[{}]", PLACEHOLDER.sub("", selector)):
            raise ValueError(f"the template {selector!r} has an unbalanced brace")
    elif selector == "." and not allow_wildcard:
        pass
    elif _SYNTAX_ERRORS.search(selector):
        raise ValueError(f"{selector!r} {_NOT_A_SELECTOR}")
    elif WILDCARD in selector.split(".") and not allow_wildcard:
        raise ValueError(f"{selector!r} has a wildcard, which only `keep` supports; write an index such as 0")


def validate_table(label: str, table: object, key_types: Mapping[str, Any]) -> None:
    """Raise `ValueError` unless `table` has only keys of `key_types`, each with a value of that type."""
    if not isinstance(table, Mapping):
        raise ValueError(f"{label} must be a table; got {table!r}")
    for key, value in table.items():
        if key not in key_types:
            raise ValueError(f"unknown key {key!r} in {label}; choose from {', '.join(key_types)}")
        if not isinstance(value, key_types[key]):
            type_names = " or ".join(kind.__name__ for kind in to_list(key_types[key]))
            raise ValueError(f"{key!r} in {label} must be of type {type_names}; got {value!r}")


def validate_conditions(conditions: Mapping[str, Any]) -> None:
    """Raise `ValueError` unless `conditions` is a valid `when` table."""
    for selector, expected in conditions.items():
        validate_selector(selector)
        if not isinstance(expected, bool) and not all(isinstance(text, str) for text in to_list(expected)):
            raise ValueError(
                f"{selector!r} in `when` must be true, false, a string or a list of strings; "
                f"got {expected!r}. Put a dotted path in quotes"
            )


def _validate_table(table: Mapping[str, Any]) -> Iterator[Selector]:
    """Check the table's own keys, and yield the selectors in it."""
    validate_table("a selector", table, _OPERATORS | _MODIFIERS)
    if len(operators := table.keys() & _OPERATORS) != 1:
        raise ValueError(f"the selector {dict(table)} must have exactly one of {', '.join(_OPERATORS)}")
    for modifier, operator in (("separator", "join"), ("require_all", "join"), ("except", "key")):
        if modifier in table and operator not in table:
            raise ValueError(f"`{modifier}` applies only to `{operator}`; remove it from {dict(table)}")
    if table.get("decode", "json") not in ("json", "base64-json"):
        raise ValueError(f'decode must be "json" or "base64-json"; got {table["decode"]!r}')
    try:
        re.compile(table.get("pattern", ""))
    except re.PatternError as error:
        raise ValueError(f"pattern {table['pattern']!r} is not a regular expression: {error}") from None
    validate_conditions(table.get("when", {}))
    yield from (table[key] for key in (*operators, "then") if key in table and key != "value")
