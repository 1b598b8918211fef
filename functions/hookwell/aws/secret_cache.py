"""Caches secrets from Secrets Manager for a minute, and for the duration of an outage."""

from dataclasses import dataclass

from hookwell.aws.clients import AWS_ERRORS, AwsClients, get_error_code
from hookwell.domain.clock import Clock
from hookwell.domain.request_errors import ServiceUnavailableError, UnusableSecretError
from hookwell.providers.common.secret import Secret, parse_secrets

SECRET_CACHE_SECONDS = 60
REFRESH_INTERVAL_SECONDS = 5
"""The minimum interval between reads caused by failed authentication, which detect a new secret."""
_OUTAGE_RETRY_SECONDS = 15
"""The interval between failing reads while a cached value is available. Each read delays a request."""
_MISSING_SECRET_RETRY_SECONDS = 1

# The secret has no value yet, or is scheduled for deletion.
_NO_VALUE_ERROR_CODES = ("ResourceNotFoundException", "InvalidRequestException")


@dataclass
class _CacheEntry:
    """The result of one read from Secrets Manager."""

    secrets: list[Secret] | None = None
    error_description: str = ""
    next_read_time: float = 0
    next_refresh_time: float = 0


class SecretCache:
    def __init__(self, aws: AwsClients, clock: Clock) -> None:
        self._aws, self._clock = aws, clock
        self._entries: dict[str, _CacheEntry] = {}

    def get(self, name: str) -> list[Secret]:
        """Return the secrets stored under `name`, or an empty list if it has no value.

        Raises:
            ServiceUnavailableError: The read failed and nothing is cached, or the value is malformed.
        """
        entry = self._entries.setdefault(name, _CacheEntry())
        if self._clock.now() >= entry.next_read_time:
            self._read_secret(name, entry)
        if entry.secrets is None:
            raise ServiceUnavailableError(f"the secret cannot be read: {entry.error_description}")
        return entry.secrets

    def prefetch(self, name: str) -> None:
        """Cache `name` if it can be read, has a value and is not cached yet. Safe on another thread."""
        # Lambda may freeze the process during the read, so the value's age counts from before it.
        entry, expiry_time = _CacheEntry(), self._clock.now() + SECRET_CACHE_SECONDS
        self._read_secret(name, entry)
        if entry.secrets:
            entry.next_read_time = expiry_time
            self._entries.setdefault(name, entry)

    def refresh(self, name: str) -> bool:
        """Read `name` again, at most once per `REFRESH_INTERVAL_SECONDS`. Return whether it changed."""
        entry = self._entries.setdefault(name, _CacheEntry())
        if self._clock.now() < entry.next_refresh_time:
            return False
        previous_secrets, entry.next_refresh_time = (
            entry.secrets,
            self._clock.now() + REFRESH_INTERVAL_SECONDS,
        )
        self._read_secret(name, entry)
        return entry.secrets != previous_secrets

    def _read_secret(self, name: str, entry: _CacheEntry) -> None:
        try:
            secret_string = self._aws.secretsmanager.get_secret_value(SecretId=name).get("SecretString", "")
        except AWS_ERRORS as error:
            if get_error_code(error) not in _NO_VALUE_ERROR_CODES:
                entry.error_description = get_error_code(error)
                entry.next_read_time = entry.next_refresh_time = self._clock.now() + (
                    _OUTAGE_RETRY_SECONDS if entry.secrets else _MISSING_SECRET_RETRY_SECONDS
                )
                return
            secret_string = ""
        try:
            entry.secrets = parse_secrets(secret_string)
        except UnusableSecretError as error:
            entry.secrets, entry.error_description = None, str(error)
        entry.next_read_time = self._clock.now() + (
            SECRET_CACHE_SECONDS if entry.secrets else _MISSING_SECRET_RETRY_SECONDS
        )
