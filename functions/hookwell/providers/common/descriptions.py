"""What the CLI and the manual say about each built-in provider. It is read from the definition alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hookwell.domain.constants import DAY, HOUR, MINUTE
from hookwell.providers.common.definitions import get_options, load_definition
from hookwell.providers.common.provider import Provider

_UNITS = {"day": DAY, "hour": HOUR, "minute": MINUTE, "second": 1}


@dataclass(frozen=True, kw_only=True)
class ProviderDescription:
    name: str
    title: str
    evidence: Sequence[Mapping[str, str]]
    """What confirms the scheme. Each entry has `kind` and `source`."""
    setup: Sequence[str]
    sample_types: Sequence[str]
    tolerance: float | None
    """In seconds; None if the provider signs no time."""
    retry_period: float | None
    """In seconds; None if it is unknown."""
    options: Mapping[str, Any]
    """The definition's keys that a source can override."""

    @property
    def evidence_kinds(self) -> list[str]:
        return list(dict.fromkeys(entry["kind"] for entry in self.evidence))


def describe_provider(name: str) -> ProviderDescription:
    """Return the description of the built-in provider `name`. Raises `ImportError` if there is none."""
    definition = load_definition(name)
    signs_time = any(definition.get(key) for key in ("timestamp", "tolerance", "resigns_retries"))
    return ProviderDescription(
        name=name,
        title=definition["title"],
        evidence=definition["evidence"],
        setup=definition["setup"],
        sample_types=definition["sample"]["types"],
        tolerance=definition.get("tolerance", Provider.tolerance) if signs_time else None,
        retry_period=definition.get("retry_period") or None,
        options=get_options(definition),
    )


def format_duration(seconds: float) -> str:
    """Return `seconds` in the largest unit that divides it, such as `3 days` or `85 minutes`."""
    unit = next((unit for unit, size in _UNITS.items() if seconds % size == 0), "second")
    count = seconds / _UNITS[unit]
    return f"{count:g} {unit}{'' if count == 1 else 's'}"
