"""The model of `hookwell.toml`, for one stage."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from hookwell.config.capacity import Capacity, raise_defaults
from hookwell.config.deployment import Deployment
from hookwell.config.handlers_location import DEFAULT_HANDLERS, HandlersLocation, locate_handlers
from hookwell.config.lanes import FunctionConfig, LaneConfig, ProcessorConfig
from hookwell.config.lifecycle import LifecycleConfig
from hookwell.config.names import format_suggestion, get_secret_variable_name
from hookwell.config.responders import ResponderScan, RespondersConfig, scan_responders
from hookwell.config.section import Name, Seconds
from hookwell.config.settings import Settings
from hookwell.config.source import SourceConfig
from hookwell.domain.constants import DEFAULT_LANE


class Config(Deployment):
    root: Path
    """The directory that contains `hookwell.toml`."""
    stage: str | None = None

    handlers: str = DEFAULT_HANDLERS
    """The app's import path, such as `shop.hooks:app`; or the package or `.py` file that defines `app`."""
    retry_delays: list[Seconds] = Field(default=[1, 5, 25, 125, 625, 3125, 15625], max_length=100)
    """Seconds between a handler's attempts. The handler fails permanently when they are exhausted."""
    tracing: bool = False
    """Whether each event gets an OpenTelemetry trace, from its receipt through every attempt."""
    processor: ProcessorConfig = Field(default_factory=ProcessorConfig, validate_default=True)
    """The Lambda function that runs the handlers."""
    lanes: dict[Annotated[Name, Field(max_length=20)], LaneConfig] = Field(default={})
    """Additional queues, each with its own processor, which inherits no limit from `[processor]`."""
    responders: RespondersConfig = Field(default_factory=RespondersConfig)
    """The Lambda function that runs `@app.respond`. It exists only if the app has a responder."""
    lifecycle: LifecycleConfig = Field(default_factory=LifecycleConfig)
    """Retention periods. Each must cover every source's retry period and `tolerance`."""
    sources: dict[Name, SourceConfig] = Field(min_length=1)
    """The endpoints, at `/webhooks/<name>`. Renaming a source creates a new one, with no events."""

    @field_validator("processor")
    @classmethod
    def _size_processor(cls, processor: ProcessorConfig, info: ValidationInfo) -> ProcessorConfig:
        return raise_defaults(processor, _get_capacity(info).lane_limits)

    @field_validator("lanes")
    @classmethod
    def _size_lanes(cls, lanes: dict[str, LaneConfig], info: ValidationInfo) -> dict[str, LaneConfig]:
        limits = _get_capacity(info).lane_limits
        return {name: raise_defaults(lane, limits) for name, lane in lanes.items()}

    @field_validator("sources")
    @classmethod
    def _size_sources(cls, sources: dict[str, SourceConfig], info: ValidationInfo) -> dict[str, SourceConfig]:
        limits = _get_capacity(info).source_limits
        return {name: raise_defaults(source, limits) for name, source in sources.items()}

    @model_validator(mode="after")
    def _validate_lane_sources(self) -> Self:
        if DEFAULT_LANE in self.lanes:
            raise ValueError(f"lanes.{DEFAULT_LANE}: set up the default lane under [processor]")
        for name, lane in self.lanes.items():
            for source in {entry.partition(":")[0] for entry in lane.takes} - self.sources.keys():
                remedy = format_suggestion(source, list(self.sources))
                raise ValueError(f"lanes.{name}.takes: no source {source!r}; {remedy}")
        return self

    @model_validator(mode="after")
    def _validate_secret_variables(self) -> Self:
        sources_by_variable: dict[str, str] = {}
        for name in self.sources:
            if (other_name := sources_by_variable.setdefault(get_secret_variable_name(name), name)) != name:
                raise ValueError(f"sources {other_name!r} and {name!r} differ only in - and _; rename one")
        return self

    @model_validator(mode="after")
    def _validate_standby_tenants(self) -> Self:
        for name, source in self.sources.items():
            if source.tenants and self.standby:
                raise ValueError(
                    f"sources.{name}.tenants: the tenants' secrets are not replicated, so [standby] would "
                    "reject every tenant after a failover; move the source to a stack without [standby]"
                )
        return self

    @model_validator(mode="after")
    def _validate_retention(self) -> Self:
        self.lifecycle.validate_retention(source.to_settings(name) for name, source in self.sources.items())
        return self

    @property
    def stack_name(self) -> str:
        return f"{self.name}-{self.stage}" if self.stage else self.name

    @property
    def processors(self) -> dict[str, FunctionConfig]:
        """Each lane's settings, starting with the default lane."""
        return {DEFAULT_LANE: self.processor, **self.lanes}

    @property
    def has_offered_secrets(self) -> bool:
        """Whether a handshake can offer a source's secret, which is stored encrypted until it is adopted."""
        sources = (source.to_settings(name) for name, source in self.sources.items() if not source.tenants)
        return any(source.load_provider().offers_secret for source in sources)

    @property
    def handlers_location(self) -> HandlersLocation:
        return locate_handlers(self.root, self.handlers)

    @cached_property
    def responder_scan(self) -> ResponderScan:
        return scan_responders(self.handlers_location)

    def to_settings(self) -> Settings:
        """Return the subset that the functions read."""
        location = self.handlers_location
        return Settings(
            sources={name: source.to_settings(name) for name, source in self.sources.items()},
            handlers=location.import_path,
            import_root=location.import_root,
            retry_delays=self.retry_delays,
            lanes={name: lane.to_lane(name) for name, lane in self.processors.items()},
            table_days=self.lifecycle.table_days,
            archive_days=self.lifecycle.archive_days,
            responders=self.responder_scan.specs,
            tracing=self.tracing,
            due_shard_factor=self.capacity.due_shard_factor,
        )


def _get_capacity(info: ValidationInfo) -> Capacity:
    return Capacity(info.data.get("peak_events_per_second") or 0)
