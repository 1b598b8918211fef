"""The validated settings that the functions receive in `settings.json`, and read without pydantic."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from hookwell.domain.constants import (
    BATCH_SIZE,
    COMMIT_TIME_SECONDS,
    DEFAULT_LANE,
    INDEXES,
    TENANT_INDEX,
    Index,
)
from hookwell.providers import Provider, get_provider_class

if TYPE_CHECKING:
    from hookwell.domain.responders import ResponderSpec

BUNDLED_SETTINGS_PATH = Path(__file__).with_name("settings.json")
"""Written into each function's bundle."""


@dataclass(frozen=True, kw_only=True)
class Source:
    """A `[sources.<name>]` table. `options` are the keyword arguments of the provider's class."""

    name: str
    provider: str
    options: Mapping[str, Any] = field(default_factory=dict)
    public_url: str | None = None
    identity: Sequence[Any] = ()
    subject: Sequence[Any] = ()
    allow: Sequence[str] = ()
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    tenants: bool = False
    """Each tenant has its own URL and secret."""
    tenant_selector: Sequence[Any] = ()
    previous_tenancy: Sequence[Mapping[str, Any]] = field(default_factory=list)
    """Each entry has the `tenants`, `tenant_selector` and `tenant_ids` of `config.tenancy.TenancyConfig`."""

    @property
    def has_tenants(self) -> bool:
        """Whether its events can have a tenant, from either the URL or `tenant_selector`."""
        return self.tenants or bool(self.tenant_selector)

    def load_provider(self) -> Provider:
        """Return a new provider instance. Raises `ImportError` if its class cannot be imported."""
        return get_provider_class(self.provider)(**self.options)

    def get_url(self, base_url: str, tenant: str | None = None) -> str:
        """Return the URL that the sender posts to, which some providers sign."""
        url = self.public_url or f"{base_url.rstrip('/')}/webhooks/{self.name}"
        return f"{url.rstrip('/')}/{tenant}" if tenant and self.tenants else url

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        return cls(
            name=values["name"],
            provider=values["provider"],
            options=values["options"],
            public_url=values["public_url"],
            identity=values["identity"],
            subject=values["subject"],
            allow=values["allow"],
            ignore=values["ignore"],
            keep=values["keep"],
            tenants=values["tenants"],
            tenant_selector=values["tenant_selector"],
            previous_tenancy=values["previous_tenancy"],
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "provider": self.provider,
            "options": self.options,
            "public_url": self.public_url,
            "identity": self.identity,
            "subject": self.subject,
            "allow": self.allow,
            "ignore": self.ignore,
            "keep": self.keep,
            "tenants": self.tenants,
            "tenant_selector": self.tenant_selector,
            "previous_tenancy": self.previous_tenancy,
        }


@dataclass(frozen=True, kw_only=True)
class Lane:
    """A queue and its processor. Timeouts and `batch_window` are in seconds."""

    name: str
    timeout: int
    handler_timeout: float
    concurrency: int
    takes: Sequence[str] = field(default_factory=list)
    batch_size: int = BATCH_SIZE
    batch_window: int = 0

    @property
    def max_handler_timeout(self) -> float:
        return self.timeout - 2 * COMMIT_TIME_SECONDS

    def matches_event(self, source: str, type: str) -> bool:
        """Return whether an entry of `takes` matches."""
        entries = (entry.partition(":") for entry in self.takes)
        return any(name == source and fnmatchcase(type, pattern or "*") for name, _, pattern in entries)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        return cls(
            name=values["name"],
            timeout=values["timeout"],
            handler_timeout=values["handler_timeout"],
            concurrency=values["concurrency"],
            takes=values["takes"],
            batch_size=values["batch_size"],
            batch_window=values["batch_window"],
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "timeout": self.timeout,
            "handler_timeout": self.handler_timeout,
            "concurrency": self.concurrency,
            "takes": self.takes,
            "batch_size": self.batch_size,
            "batch_window": self.batch_window,
        }


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the functions know of `hookwell.toml`."""

    sources: Mapping[str, Source]
    handlers: str
    """The app's import path: `module`, which defines `app`, or `module:attribute`."""
    import_root: Path | None = field(default=None, compare=False)
    """The local directory that contains that module. It is not serialized, so it is None in Lambda."""
    retry_delays: Sequence[float]
    lanes: Mapping[str, Lane]
    """The default lane, then the others in the order of `hookwell.toml`."""
    table_days: int
    archive_days: int
    responders: Sequence[ResponderSpec] = field(default_factory=list)
    """As read from the handlers' source files."""
    tracing: bool = False
    due_shard_factor: int = 1
    """New events are spread over this multiple of the base shard count in the `open` index."""

    @property
    def has_tenants(self) -> bool:
        return any(source.has_tenants for source in self.sources.values())

    @property
    def has_tenant_secrets(self) -> bool:
        """Whether the deployment has the tenants table and its management function."""
        return any(source.tenants for source in self.sources.values())

    @property
    def indexes(self) -> Sequence[Index]:
        """The global indexes of the events table."""
        return (*INDEXES, TENANT_INDEX) if self.has_tenants else INDEXES

    def get_lane(self, source: str, type: str) -> Lane:
        """Return the first lane that matches the event, or else the default lane."""
        return next(
            (lane for lane in self.lanes.values() if lane.matches_event(source, type)),
            self.lanes[DEFAULT_LANE],
        )

    def list_lane_sources(self, lane_name: str) -> list[Source]:
        """Return the sources that can have events in the lane `lane_name`."""
        if lane_name == DEFAULT_LANE:
            entries = {entry.removesuffix(":*") for lane in self.lanes.values() for entry in lane.takes}
            return [source for name, source in self.sources.items() if name not in entries]
        names = {entry.partition(":")[0] for entry in self.lanes[lane_name].takes}
        return [source for name, source in self.sources.items() if name in names]

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Inverse of `to_json`."""
        values = json.loads(text)
        return cls(
            sources={name: Source.from_dict(source) for name, source in values["sources"].items()},
            handlers=values["handlers"],
            retry_delays=values["retry_delays"],
            lanes={name: Lane.from_dict(lane) for name, lane in values["lanes"].items()},
            table_days=values["table_days"],
            archive_days=values["archive_days"],
            responders=values["responders"],
            tracing=values["tracing"],
            due_shard_factor=values["due_shard_factor"],
        )

    def to_json(self) -> str:
        """Return the content of `settings.json`."""
        return json.dumps(
            {
                "sources": {name: source.to_dict() for name, source in self.sources.items()},
                "handlers": self.handlers,
                "retry_delays": self.retry_delays,
                "lanes": {name: lane.to_dict() for name, lane in self.lanes.items()},
                "table_days": self.table_days,
                "archive_days": self.archive_days,
                "tracing": self.tracing,
                "due_shard_factor": self.due_shard_factor,
                "responders": self.responders,
            }
        )

    @classmethod
    def load_bundled(cls) -> Self:
        """Read the `settings.json` of the running function's bundle."""
        return cls.from_json(BUNDLED_SETTINGS_PATH.read_text())
