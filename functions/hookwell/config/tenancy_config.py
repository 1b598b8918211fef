"""An entry of a source's `previous_tenancy`."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from hookwell.config.section import OneOrMore, Section, Selectors
from hookwell.domain.keys import check_stored_tenant
from hookwell.domain.sensitive_headers import is_storable_header

MAX_TENANT_IDS = 20
"""Each can cost a read for every event, and a lock for every ordered one."""

type TenantId = Annotated[str, AfterValidator(check_stored_tenant)]


class TenancyConfig(Section):
    tenants: bool = False
    """The value that `tenants` had."""
    tenant_selector: Selectors = Field(default=[])
    """The value that `tenant_selector` had."""
    tenant_ids: Annotated[OneOrMore[TenantId], Field(max_length=MAX_TENANT_IDS)] | None = None
    """The tenants whose events continue, where a stored event does not show that."""

    def validate_against_source(self, has_tenant_urls: bool, keep: Sequence[str]) -> None:
        """Raise `ValueError` unless `tenant_ids` is set exactly if a source with these settings needs it."""
        entry = format_tenancy(self.tenants, self.tenant_selector)
        if self.tenants and self.tenant_selector:
            raise ValueError(
                "an entry of previous_tenancy has both `tenants` and `tenant_selector`; remove one"
            )
        if has_tenant_urls:
            question = None if self.tenants else "take over the events that were stored without a tenant"
        elif self.tenants or not all(_is_stored(selector, keep) for selector in self.tenant_selector):
            question = "had the events that this source can receive again under another tenant, or none"
        else:
            question = None
        if question and self.tenant_ids is None:
            raise ValueError(
                f"previous_tenancy has {entry}, and only you know which tenants {question}. Add one of:\n"
                f'  {entry.removesuffix(" }")}, tenant_ids = ["acme"] }}  # those tenants\n'
                f"  {entry.removesuffix(' }')}, tenant_ids = [] }}        # no tenant"
            )
        if not question and self.tenant_ids is not None:
            raise ValueError(f"previous_tenancy has {entry}, to which `tenant_ids` does not apply; remove it")


def format_tenancy(tenants: bool, tenant_selector: Sequence[Any]) -> str:
    """Return these settings as an inline TOML table. Deploys store and compare it, so it never changes."""
    if not tenant_selector:
        return _format_toml({"tenants": tenants})
    return _format_toml(
        {"tenant_selector": tenant_selector[0] if len(tenant_selector) == 1 else tenant_selector}
    )


def _format_toml(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = (
            f"{key if re.fullmatch('[a-z_]+', key) else _format_toml(key)} = {_format_toml(value[key])}"
            for key in sorted(value)
        )
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_format_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def _is_stored(selector: Any, keep: Sequence[str]) -> bool:
    """Return whether what `selector` reads is certainly stored with an event."""
    text = _format_toml(selector)
    if re.search("query:|envelope:", text):
        return False
    if not all(is_storable_header(name.lower()) for name in re.findall(r"header:([\w-]+)", text)):
        return False
    return not keep or (
        isinstance(selector, str) and any(f"{selector}.".startswith(f"{path}.") for path in keep)
    )
