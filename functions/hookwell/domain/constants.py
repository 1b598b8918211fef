"""The table schema, queue settings and timeouts that the CDK stack and the local runtime share."""

from dataclasses import dataclass

MINUTE, HOUR, DAY = 60, 3600, 86_400

TABLE_KEY = "pk"
TTL_ATTRIBUTE = "expires"
"""The time-to-live attribute. An event that a handler or an operator may still need never has it."""


@dataclass(frozen=True)
class Index:
    """A global index with a string partition key and a numeric sort key."""

    name: str
    partition_key: str
    sort_key: str
    projected: tuple[str, ...]
    """Never an attribute that leasing changes: each change to one is billed as an index write."""


# The attribute "sweeps" is unused, but changing a projection would replace the index.
OPEN_INDEX = Index("open", "open", "check", ("type", "sweeps"))
TIME_INDEX = Index("by-time", "line", "at", ("type", "subj"))
SUBJECT_INDEX = Index("by-subject", "subj", "at", ("type",))
INDEXES = (OPEN_INDEX, TIME_INDEX, SUBJECT_INDEX)
TENANT_INDEX = Index("by-tenant", "tenant", "at", ("type",))
"""Exists only if a source has tenants. Every event with a tenant has its keys, so none needs a migration."""

TENANT_TABLE_KEYS = ("source", "tenant")
"""The partition key and the sort key of the tenants table."""

OFFER_KEY_NAME = "_offer-key"
"""Follows the prefix of the sources' secrets: the key that encrypts the secrets that handshakes offer."""

QUEUE_RETENTION_SECONDS = 4 * DAY
DLQ_RETENTION_SECONDS = 14 * DAY
MAX_RECEIVE_COUNT = 100
"""The redrive policy is only a fallback: attempts are counted in the table."""
BATCH_SIZE = 10
DEFAULT_LANE = "default"
LANE_VARIABLE = "HOOKWELL_LANE"
"""Tells a processor which lane it serves."""

SWEEPER_FUNCTION_VARIABLE = "HOOKWELL_SWEEPER_FUNCTION"
"""Tells ingest which function to invoke for a large request."""

HEALTH_PATH_SEGMENT = "health"
"""The first segment of the health check's path."""

INGEST_TIMEOUT_SECONDS = 28
"""Just under API Gateway's integration timeout."""
TENANT_MANAGER_TIMEOUT_SECONDS = 30
SWEEP_INTERVAL_SECONDS = 60
SWEEPER_TIMEOUT_SECONDS = 55
LEASE_MARGIN_SECONDS = 10
"""How long a lease outlasts the invocation that acquired it, to allow for clock skew."""
COMMIT_TIME_SECONDS = 10
"""The time that an invocation reserves, after a handler's timeout, to record the outcome."""


def get_table_name(deployment: str) -> str:
    return f"{deployment}-events"


def get_tenant_table_name(deployment: str) -> str:
    return f"{deployment}-tenants"


def get_lane_queue_name(queue: str, lane: str) -> str:
    """Return the name or URL of the queue of `lane`, given that of the default lane as `queue`."""
    return queue if lane == DEFAULT_LANE else f"{queue}-{lane}"


def compute_visibility_timeout(processor_timeout: int, batch_window: int = 0) -> int:
    """Return the seconds after which a crashed invocation's leases have certainly expired."""
    return processor_timeout + batch_window + 3 * LEASE_MARGIN_SECONDS
