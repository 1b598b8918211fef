"""Public keys that are fetched from a provider's API, by key id."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from hookwell.domain.constants import DAY, HOUR
from hookwell.domain.request_errors import Forged, ServiceUnavailableError
from hookwell.providers.common.fetching import FetchingProvider
from hookwell.providers.common.verification import PARSE_ERRORS

PUBLIC_KEY_FIELD = "public_key"
"""The optional field of a secret that replaces the fetched key. Generated secrets have it."""


class KeyCache:
    """Refreshes a key after an hour. While fetches fail, a cached key is used for up to a day."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[object, float]] = {}

    def get_key(self, key_id: str, fetch_keys: Callable[[], Mapping[str, object]], now: float) -> object:
        """Return the key `key_id`. `fetch_keys` returns the provider's current keys by their ids.

        Raises:
            Forged: The provider does not list `key_id`.
            ServiceUnavailableError: The fetch failed or its response is malformed.
        """
        key, fetched_at = self._entries.get(key_id, (None, float("-inf")))
        if now - fetched_at < HOUR:
            return key
        try:
            keys = fetch_keys()
        except (ServiceUnavailableError, *PARSE_ERRORS) as error:
            if now - fetched_at < DAY:
                return key
            if isinstance(error, ServiceUnavailableError):
                raise
            raise ServiceUnavailableError("the provider's key endpoint returned no usable key") from None
        self._entries.pop(key_id, None)
        self._entries.update({id: (fetched_key, now) for id, fetched_key in keys.items()})
        if key_id not in keys:
            raise Forged("the provider has no current key with the request's key id")
        return keys[key_id]


@dataclass(frozen=True, kw_only=True, init=False, eq=False, repr=False)
class KeyFetchingProvider(FetchingProvider):
    @cached_property
    def key_cache(self) -> KeyCache:
        return KeyCache()
