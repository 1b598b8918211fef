"""A source's tenancy is how it determines an event's tenant: `tenants`, `tenant_selector` or neither.

The tenant is a part of an event's key, and of the names of its locks. After a change of tenancy, the source's
`previous_tenancy` says where else to look for them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hookwell.config.settings import Source
from hookwell.domain.keys import normalize_tenant
from hookwell.domain.record import Content
from hookwell.providers import Request
from hookwell.providers.common.selectors import Selector, SelectorContext
from hookwell.providers.common.verification import PARSE_ERRORS


def select_stored_tenant(selectors: Sequence[Selector], event_type: str, content: Content) -> str:
    """Return the tenant that `selectors` give an event with the stored `content`, or an empty string."""
    request = Request(body=content.payload.body, headers=content.headers, received_at=0)
    context = SelectorContext(replace(content.payload, retains_literals=True), request, event_type=event_type)
    try:
        text = context.select_text(selectors)
    except PARSE_ERRORS:  # an unreadable event
        return ""
    return normalize_tenant(text) if text else ""


def list_previous_tenants(source: Source, tenant: str, event_type: str, content: Content) -> list[str]:
    """Return the other tenants under which `previous_tenancy` would have stored an event of `tenant`."""
    return sorted(set(_iter_previous_tenants(source, tenant, event_type, content)) - {tenant})


def list_equivalent_tenants(source: Source, tenant: str, event_type: str, content: Content) -> list[str]:
    """Like `list_previous_tenants`, for a stored event, which may itself predate the current tenancy."""
    tenants = set(_iter_previous_tenants(source, tenant, event_type, content))
    if not source.tenants:
        tenants.add(select_stored_tenant(source.tenant_selector, event_type, content))
    elif not tenant:
        tenants.update(id for entry in source.previous_tenancy for id in entry["tenant_ids"] or ())
    return sorted(tenants - {tenant})


def _iter_previous_tenants(source: Source, tenant: str, event_type: str, content: Content) -> Iterator[str]:
    for entry in source.previous_tenancy:
        if source.tenants:
            # Never a selected tenant: one tenant's payload must not reach the events of another.
            if tenant in (entry["tenant_ids"] or ()):
                yield ""
        elif entry["tenant_ids"] is not None:
            yield from entry["tenant_ids"]
        else:
            yield select_stored_tenant(entry["tenant_selector"], event_type, content)
