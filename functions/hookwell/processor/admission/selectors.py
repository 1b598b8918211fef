"""The values by which policies group and order events: `subject=`, `limit_key=` and the time."""

from hookwell.api.limits import KeySelector
from hookwell.config.tenancy import list_equivalent_tenants
from hookwell.domain.keys import get_namespace
from hookwell.domain.record import Record
from hookwell.processor.attempt import Attempt
from hookwell.providers import to_text
from hookwell.store.subject_locks import MAX_CLOCK_SKEW_SECONDS


class SelectorError(Exception):
    """A path selects nothing. Continuing would silently turn the policy off, so the attempt fails."""


def get_subject(attempt: Attempt) -> str | None:
    selector = attempt.handler.subject
    return attempt.lease.record.subject if selector is None else _select(attempt, "subject", selector)


def get_limit_key(attempt: Attempt) -> str:
    """Return the value for which the handler's limits apply. A payload selects only among its tenant's."""
    key = attempt.lease.record.key
    match attempt.handler.limits.key:
        case None:
            return ""
        case "tenant":
            return key.tenant
        case "subject":
            return f"{key.namespace}#{get_subject(attempt) or ''}"
        case selector:
            return f"{key.namespace}#{_select(attempt, 'limit_key', selector) or ''}"


def list_equivalent_namespaces(attempt: Attempt) -> list[str]:
    """Return where else events about the same objects are, if the source's tenancy has changed."""
    record = attempt.lease.record
    source = attempt.invocation.runtime.settings.sources[record.source]
    if not source.previous_tenancy:
        return []
    tenants = list_equivalent_tenants(source, record.key.tenant, record.type, attempt.content)
    return [get_namespace(source.name, tenant) for tenant in tenants]


def get_event_time(record: Record) -> float | None:
    """Return the sender's time, or the receipt time if the sender's is in the future."""
    if record.occurred_at is not None and record.occurred_at > record.received_at + MAX_CLOCK_SKEW_SECONDS:
        return record.received_at
    return record.occurred_at


def _select(attempt: Attempt, option_name: str, selector: KeySelector) -> str | None:
    if not isinstance(selector, str):
        return None if (value := selector(attempt.event)) is None else str(value)
    if text := to_text(attempt.content.payload.get(selector)):
        return text
    raise SelectorError(
        f"{option_name}={selector!r} selects no text or number in the payload; correct the path, "
        f"or pass a function, which may return None"
    )
