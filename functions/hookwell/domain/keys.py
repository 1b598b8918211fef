"""Keys and identifiers. An event's key starts with its source, and any other item's with an underscore."""

import hashlib
import re
import secrets
import zlib
from typing import NamedTuple, Self

SHARD_COUNT = 16
"""The number of partition keys in each sharded index. Stored items depend on it, so it can only increase."""
MAX_IDENTIFIER_LENGTH = 200
MAX_TENANT_LENGTH = 80
"""With a source's name, it fits the 128 characters of an SQS message group."""
TENANT_ID_RULE = (
    f"use 1 to {MAX_TENANT_LENGTH} ASCII letters, digits, '_', '.' and '-', and start with a letter or digit"
)

_TENANT_PATTERN = rf"[A-Za-z0-9][A-Za-z0-9_.-]{{0,{MAX_TENANT_LENGTH - 1}}}"


class EventKey(NamedTuple):
    """An event's identity. As text it is `<namespace>#<id>`.

    Neither a source's name nor a tenant's id can contain `/` or `#`, so distinct keys have distinct texts.
    """

    source: str
    id: str
    tenant: str = ""
    """Empty if the event has no tenant. It is not None, so that any two keys can be sorted."""

    @classmethod
    def parse(cls, key: str) -> Self:
        namespace, _, id = key.partition("#")
        source, _, tenant = namespace.partition("/")
        return cls(source, id, tenant)

    @property
    def namespace(self) -> str:
        """The scope in which ids and subjects are unique."""
        return get_namespace(self.source, self.tenant)

    def __str__(self) -> str:
        return f"{self.namespace}#{self.id}"

    def get_shard(self, shard_count: int) -> int:
        return zlib.crc32(str(self).encode()) % shard_count


def get_namespace(source: str, tenant: str | None) -> str:
    """Return `<source>/<tenant>`, or `<source>` without a tenant."""
    return f"{source}/{tenant}" if tenant else source


def is_valid_tenant(tenant: str) -> bool:
    """Return whether `tenant` can be a URL's path segment, a part of a key and an SQS message group."""
    return re.fullmatch(_TENANT_PATTERN, tenant) is not None


def check_tenant(tenant: str) -> str:
    """Return `tenant`, or raise `ValueError` if it is not a valid id."""
    if not is_valid_tenant(tenant):
        raise ValueError(f"tenant {tenant[: MAX_TENANT_LENGTH + 1]!r} is invalid: {TENANT_ID_RULE}")
    return tenant


def normalize_tenant(value: str) -> str:
    """Return `value` if it is a valid tenant id, else `_` and its digest, which no valid id can equal."""
    return value if is_valid_tenant(value) else f"_{hash_parts(value)}"


def is_hashed_tenant(tenant: str) -> bool:
    """Return whether `tenant` is a digest from `normalize_tenant`."""
    return re.fullmatch("_[0-9a-f]{32}", tenant) is not None


def check_stored_tenant(tenant: str) -> str:
    """Like `check_tenant`, but also accepts a digest from `normalize_tenant`."""
    return tenant if is_hashed_tenant(tenant) else check_tenant(tenant)


def normalize_identifier(value: str) -> str:
    """Return `value` if it is printable and at most `MAX_IDENTIFIER_LENGTH` long, else its SHA-256 digest."""
    if len(value) <= MAX_IDENTIFIER_LENGTH and value.isprintable():
        return value
    return f"sha256:{hashlib.sha256(value.encode(errors='surrogatepass')).hexdigest()}"


def hash_parts(*parts: str) -> str:
    """Return a 128-bit hexadecimal digest of `parts`. Only the last part may contain a NUL."""
    return hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()[:32]


def generate_trace_id() -> str:
    """Return a W3C trace id."""
    return secrets.token_hex(16)


def generate_token() -> str:
    return secrets.token_urlsafe(9)
