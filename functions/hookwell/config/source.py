"""A `[sources.<name>]` table."""

import dataclasses
from difflib import get_close_matches
from functools import lru_cache, partial
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from hookwell.config.deployment import Deployment
from hookwell.config.names import format_suggestion
from hookwell.config.project_modules import import_project_module
from hookwell.config.section import OneOrMore, Section, Selectors, is_boolean_read_as_number
from hookwell.config.settings import Source
from hookwell.config.tenancy_config import TenancyConfig
from hookwell.domain.sensitive_headers import is_storable_header
from hookwell.providers import Provider, get_provider_class, list_provider_names
from hookwell.providers.common.generic_provider import NO_ID, GenericProvider
from hookwell.providers.common.selectors import is_in_body, to_list, validate_selector

type KeepSelector = Annotated[str, AfterValidator(partial(validate_selector, allow_wildcard=True))]

IMPORT_ROOT_CONTEXT_KEY = "import_root"
"""In pydantic's validation context: the directory from which custom providers are imported."""

_MISSING_ID_MESSAGE = """\
`id` is required, because only you know how this sender identifies an event. Add one of:
  id = "event_id"  # the sender's id for the event (not for the object): a field, header:NAME or query:NAME
  id = "digest"    # equal bodies are one event; keeps the ids that were stored without `id`
  id = "none"      # every request is a new event, including a retry"""


class SourceConfig(Section):
    """Keys other than these fields are the provider's options."""

    model_config = ConfigDict(extra="allow")

    provider: str
    """The name of a built-in provider, or `module:Class` for a custom one."""
    public_url: Annotated[str, Field(pattern=r"^https?://[^\s?#]+$")] | None = None
    """The URL that the provider was given, if it signs the URL; by default the deployed URL."""
    identity: Selectors = Field(default=[])
    """Selectors whose values together are the event's id; by default the provider's."""
    subject: Selectors = Field(default=[])
    """Selectors for the event's subject, of which the first present is used; by default the provider's."""
    allow: OneOrMore[IPvAnyNetwork] = Field(default=[])
    """Allowed IPv4 or IPv6 addresses and networks, as API Gateway sees them. Others get 403."""
    ignore: OneOrMore[str] = Field(default=[])
    """Event types or globs that are acknowledged but not stored."""
    keep: OneOrMore[KeepSelector] = Field(default=[])
    """The only payload paths and `header:<name>` entries to store; by default everything."""
    tenants: bool = False
    """Give each tenant its own secret and URL, `/webhooks/<name>/<tenant>`, without a deploy."""
    tenant_selector: Selectors = Field(default=[])
    """Selectors for the tenant, of which the first present is used, if all tenants share the secret."""
    previous_tenancy: Annotated[list[TenancyConfig], BeforeValidator(to_list)] = Field(default=[])
    """Earlier values of `tenants` and `tenant_selector`, whose events can still be redelivered."""
    rate_limit: int = Field(default=500, gt=0)
    """Requests per second, above which API Gateway returns 429."""
    burst_limit: int = Field(default=1000, gt=0)
    """The number of requests that API Gateway accepts in a burst."""
    silence_alarm_hours: int | None = Field(default=None, gt=0, le=168)
    """Raise an alarm after this many hours without an accepted request."""

    @field_validator("provider")
    @classmethod
    def _validate_provider(cls, name: str, info: ValidationInfo) -> str:
        module_name, is_custom, _ = name.partition(":")
        if not is_custom and name not in (names := list_provider_names()):
            raise ValueError(f"unknown provider {name!r}; {format_suggestion(name, names)}")
        try:
            if is_custom:
                import_project_module(module_name, (info.context or {}).get(IMPORT_ROOT_CONTEXT_KEY))
            get_provider_class(name)
        except ImportError as error:
            raise ValueError(f"cannot load {name!r}: {error}") from None
        return name

    @field_validator("allow", "keep")
    @classmethod
    def _reject_empty_list(cls, entries: list[Any]) -> list[Any]:
        if not entries:
            raise ValueError("an empty list would mean no restriction; add an entry, or remove the key")
        return entries

    @model_validator(mode="before")
    @classmethod
    def _require_provider(cls, values: Any) -> Any:
        if isinstance(values, dict) and "provider" not in values:
            similar_keys = get_close_matches("provider", list(values), n=1)
            raise ValueError(
                'add a line such as provider = "stripe"'
                + (f"; is {similar_keys[0]!r} a typo?" if similar_keys else "")
            )
        return values

    @model_validator(mode="after")
    def _validate_against_provider(self) -> Self:
        provider = get_provider_class(self.provider)(**self._parse_options())
        self._validate_identity(provider)
        self._validate_keep(provider)
        self._validate_tenants(provider)
        return self

    def _validate_identity(self, provider: Provider) -> None:
        if isinstance(provider, GenericProvider) and not (provider.id or self.identity):
            raise ValueError(_MISSING_ID_MESSAGE)
        id = (self.model_extra or {}).get("id")
        if isinstance(id, str) and id != id.lower() and id.lower() in (NO_ID, "digest"):
            raise ValueError(
                f'write id = "{id.lower()}"; or id = {{ select = "{id}" }} for a field of that name'
            )
        if self.identity and provider.sends_batches and not any(map(is_in_body, self.identity)):
            raise ValueError(
                f"identity = {self.identity} is the same for every event in a batch, so they would be "
                'merged; add a field of each event, or "digest", to the list'
            )

    def _validate_tenants(self, provider: Provider) -> None:
        if self.tenants and self.tenant_selector:
            raise ValueError(
                "`tenants` reads the tenant from the URL, and `tenant_selector` from the request; remove one"
            )
        if self.tenants and not provider.secret_fields:
            raise ValueError(
                f"tenants = true needs a secret for each tenant, and provider {self.provider!r} has none; "
                "use `tenant_selector`"
            )
        for entry in self.previous_tenancy:
            entry.validate_against_source(self.tenants, self.keep)

    def _validate_keep(self, provider: Provider) -> None:
        if self.keep and isinstance(provider, GenericProvider) and provider.format == "bytes":
            raise ValueError('`keep` selects fields, and format = "bytes" has no fields; remove one of them')
        for selector in self.keep:
            kind, separator, name = selector.lower().partition(":")
            if separator and kind == "query":
                raise ValueError(f"`keep` has {selector!r}, but the query string is never stored; remove it")
            if kind == "header" and (name in provider.proof_headers or not is_storable_header(name)):
                raise ValueError(f"`keep` has {selector!r}, but that header is never stored; remove it")

    def _parse_options(self) -> dict[str, Any]:
        """Return the provider's options as JSON values. Raises `ValueError` for an invalid one."""
        raw_options, provider_class = self.model_extra or {}, get_provider_class(self.provider)
        option_names = [option.name for option in dataclasses.fields(provider_class) if option.init]
        for key in raw_options.keys() - option_names:
            if "secret" in key:
                raise ValueError(f"{key!r} does not belong in this file; run `hookwell secrets set`")
            if key in (*Deployment.model_fields, "handlers", "retry_delays"):
                raise ValueError(
                    f"{key!r} is not a source's key; move it above the first [table] in the file"
                )
            raise ValueError(
                f"unknown key {key!r}; {format_suggestion(key, [*type(self).model_fields, *option_names])}"
            )
        adapter = _build_adapter(provider_class)
        provider = adapter.validate_python(raw_options)
        for key, value in raw_options.items():
            if is_boolean_read_as_number(value, getattr(provider, key)):
                raise ValueError(f"{key} must be a number, not true or false")
        if not 0 <= provider.retry_period < float("inf"):
            raise ValueError(f"retry_period must be 0 or more seconds; got {provider.retry_period}")
        if not 0 < provider.tolerance < float("inf"):
            raise ValueError(f"tolerance must be a positive number of seconds; got {provider.tolerance}")
        return dict(adapter.dump_python(provider, mode="json", include=set(raw_options)))

    def to_settings(self, name: str) -> Source:
        return Source(
            name=name,
            provider=self.provider,
            options=self._parse_options(),
            public_url=self.public_url,
            identity=self.identity,
            subject=self.subject,
            allow=[str(network) for network in self.allow],
            ignore=self.ignore,
            keep=self.keep,
            tenants=self.tenants,
            tenant_selector=self.tenant_selector,
            previous_tenancy=[entry.model_dump() for entry in self.previous_tenancy],
        )


@lru_cache(maxsize=1024)
def _build_adapter(provider_class: type[Provider]) -> TypeAdapter[Provider]:
    """Cached, because a schema takes milliseconds to build, and each stage validates every source."""
    return TypeAdapter(provider_class)
