"""Validates one stage's values, and formats pydantic's errors for the author of `hookwell.toml`."""

import re
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from hookwell.config.errors import ConfigError
from hookwell.config.handlers_location import DEFAULT_HANDLERS, locate_handlers
from hookwell.config.model import Config
from hookwell.config.names import format_suggestion
from hookwell.config.source import IMPORT_ROOT_CONTEXT_KEY

_FORMAT_DESCRIPTIONS = {
    "[key]": "lower-case letters, digits, - and _",
    "name": "lower-case letters, digits and -, starting with a letter",
    "account": "twelve digits, in quotes",
    "region": 'a region, such as "eu-west-1"',
    "alarm_email": "one e-mail address",
    "public_url": "an https:// URL with no query",
}
_TYPE_DESCRIPTIONS = {
    "bool": "true or false",
    "string": "a string, in quotes",
    "int": "an integer, such as 2000",
    "float": "a number",
    "list": "a list, in [ ]",
    "sequence": "a list, in [ ]",
    "dict": "a table",
    "model": "a table",
}
"""In TOML's terms, by the first word of a type error's name."""
_TYPE_ERROR = re.compile(rf"({'|'.join(_TYPE_DESCRIPTIONS)})_(type|parsing|str)")
_UNION_MEMBER = re.compile(r"bool|str|int|float|(list|dict)\[.*")
"""What pydantic appends to the location of each error of a union."""
_EXAMPLES = {
    "previous_tenancy": '[{ tenants = false }] or [{ tenant_selector = "account" }]',
    "tenants": 'tenants = true; to read the tenant from the request, write tenant_selector = "account"',
}


def validate_stage(path: Path, values: dict[str, Any], stage: str | None) -> Config:
    """Return the `Config` for `values`, which were read from `path`. Raises `ConfigError` if invalid."""
    location = f"{path.name}, stage {stage}" if stage else path.name
    root = path.resolve().parent
    derived_values = {"root": root, "stage": stage}
    for key in derived_values.keys() & values.keys():
        raise ConfigError(f"{location}: {key}: unknown key")
    handlers = locate_handlers(root, str(values.get("handlers", DEFAULT_HANDLERS)))
    try:
        config = Config.model_validate(
            values | derived_values, context={IMPORT_ROOT_CONTEXT_KEY: handlers.import_root}
        )
    except ValidationError as error:
        lines = (f"{location}: {description}" for description in _describe_errors(error.errors()))
        raise ConfigError("\n".join(lines)) from None
    if not handlers.exists:
        raise ConfigError(
            f"{location}: handlers: {config.handlers} is neither a package nor a .py file, "
            "nor the import path of a module in this project or environment"
        )
    return config


def _describe_errors(errors: list[Any]) -> list[str]:
    """Return a line for each error, and one for all type errors of a key."""
    lines, types_by_path = [], dict[tuple[str, ...], list[str]]()
    for details in errors:
        if match := _TYPE_ERROR.fullmatch(details["type"]):
            path = tuple(map(str, details["loc"]))
            path = path[:-1] if _UNION_MEMBER.fullmatch(path[-1]) else path
            types_by_path.setdefault(path, []).append(_TYPE_DESCRIPTIONS[match[1]])
        else:
            lines.append(_describe_error(details))
    for path, types in types_by_path.items():
        example = _EXAMPLES.get(path[-2] if path[-1].isdecimal() and len(path) > 1 else path[-1])
        lines.append(
            f"{'.'.join(path)}: write {', or '.join(types)}" + (f", as in {example}" if example else "")
        )
    return lines


def _describe_error(details: Any) -> str:
    key = ".".join(str(segment) for segment in details["loc"] if segment != "[key]")
    message = details["msg"].removeprefix("Value error, ")
    if details["type"] == "string_pattern_mismatch":
        expected_format = _FORMAT_DESCRIPTIONS.get(details["loc"][-1])
        message = f"write it as {expected_format}" if expected_format else message
    if details["type"] == "extra_forbidden":
        *table_path, name = details["loc"]
        message = f"unknown key; {format_suggestion(name, _list_valid_keys(table_path))}"
    if (details["type"], key) == ("missing", "sources"):
        message = 'add a table such as [sources.stripe], with provider = "stripe"'
    return f"{key}: {message}" if key else str(message)


def _list_valid_keys(table_path: list[str | int]) -> list[str]:
    if not table_path:
        return [*(name for name in Config.model_fields if name not in ("root", "stage")), "stages"]
    annotation: Any = Config
    for segment in table_path:
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            annotation = annotation.model_fields[str(segment)].annotation
            annotation = get_args(annotation)[0] if type(None) in get_args(annotation) else annotation
        else:  # an index of a list, or a name in a mapping
            annotation = get_args(annotation)[-1]
    return list(annotation.model_fields)
