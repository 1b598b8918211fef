"""Recognizes the redelivery of an event that was stored before its source's tenancy changed."""

from collections.abc import Callable
from dataclasses import replace

from hookwell.config.settings import Source
from hookwell.config.tenancy import list_previous_tenants, select_stored_tenant
from hookwell.domain.record import IncomingEvent, Record
from hookwell.store import Store


def find_previous_record(
    store: Store, source: Source, event: IncomingEvent, get_record: Callable[[IncomingEvent], Record | None]
) -> Record | None:
    """Return the record that `event` has under a previous tenant. `get_record` looks up one key."""
    for tenant in list_previous_tenants(source, event.key.tenant, event.type, event.content):
        record = get_record(replace(event, key=event.key._replace(tenant=tenant)))
        if record and not _has_other_tenant(store, source, event, record):
            return record
    return None


def _has_other_tenant(store: Store, source: Source, event: IncomingEvent, record: Record) -> bool:
    """Return whether `record` only shares the id of `event`, and belongs to another tenant now."""
    if not source.tenant_selector:
        return False
    if record.compressed_content is not None:  # the writers' roles cannot read S3
        tenant = select_stored_tenant(source.tenant_selector, record.type, store.payloads.open(record))
        if tenant:
            return tenant != event.key.tenant
    return not record.erased and record.type != event.type
