"""Fetches the URLs that requests contain. They are untrusted, so every step has a limit."""

import re
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from threading import Lock
from typing import TYPE_CHECKING

from hookwell.domain.constants import MINUTE
from hookwell.domain.request_errors import Forged, ServiceUnavailableError
from hookwell.providers.common.provider import Provider

if TYPE_CHECKING:
    from hookwell.network.http_client import HttpClient


@dataclass(frozen=True, repr=False)
class KeyRequest:
    """A request for a sender's keys. Its host comes from the source's options, never from a webhook."""

    url: str
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    """If set, the method is POST."""


type Fetch = Callable[[str | KeyRequest], bytes]
"""Returns the body at a URL. Raises `ServiceUnavailableError` on failure, or `Forged` if disallowed."""

MAX_RESPONSE_BYTES = 64 * 1024
TIMEOUT_SECONDS = 3
MAX_FETCHES_PER_MINUTE = 10

PAYPAL_HOST = r"api(?:-m)?(?:\.sandbox)?\.paypal\.com"
AWS_REGION = r"[a-z]{2}(?:-[a-z]+)+-[0-9]+"  # strict, as `sns.s3-us-west-2` would be an S3 bucket's host
_PROVIDER_URL_PATTERN = re.compile(
    rf"https://(?:{PAYPAL_HOST}|sns\.{AWS_REGION}\.amazonaws\.com(?:\.cn)?)/[!-~]*"
)

LOCAL_ORIGIN = "https://local-key.invalid/"
"""Where locally signed requests point. No such host can exist, and `fetch_over_https` rejects it."""
LOCAL_SUBSCRIBE_URL = f"{LOCAL_ORIGIN}subscribe"


def fetch_over_https(url: str | KeyRequest) -> bytes:
    """Return the body at `url`, if it is on a provider's host. Deployed functions fetch with this."""
    if isinstance(url, str) and not _PROVIDER_URL_PATTERN.fullmatch(url):
        raise Forged("the request names a URL that is not on a provider's own HTTPS host")
    return download(_get_client(), url)


def download(client: HttpClient, url: str | KeyRequest) -> bytes:
    """Return the body of one response, with no retry or redirect. Raises `ServiceUnavailableError`."""
    from hookwell.network.http_client import HttpError

    request = KeyRequest(url) if isinstance(url, str) else url
    try:
        response = client.send_request(
            "GET" if request.body is None else "POST",
            request.url,
            body=request.body,
            headers=request.headers,
            max_body_bytes=MAX_RESPONSE_BYTES,
        )
    except HttpError as error:
        raise ServiceUnavailableError(f"the request to the provider's host failed: {error}") from None
    if response.status != 200:
        raise ServiceUnavailableError(f"the provider's host returned status {response.status}")
    return response.body


@cache
def _get_client() -> HttpClient:
    from hookwell.network.http_client import HttpClient  # most providers never fetch

    return HttpClient(timeout_seconds=TIMEOUT_SECONDS)


class Fetcher:
    """Rate-limits one source's fetches."""

    def __init__(self, fetch: Fetch) -> None:
        self._fetch = fetch
        self._fetch_times: deque[float] = deque(maxlen=MAX_FETCHES_PER_MINUTE)
        self._lock = Lock()

    def fetch(self, url: str, *, allowed_urls: re.Pattern[str], now: float) -> bytes:
        if url.startswith(LOCAL_ORIGIN):
            return self.fetch_local(url)
        if not allowed_urls.fullmatch(url):
            raise Forged("the request names a URL that the provider does not use")
        return self.send_request(url, now=now)

    def fetch_local(self, url: str) -> bytes:
        """Return the body at a URL under `LOCAL_ORIGIN`. It is served or rejected without network access."""
        return self._fetch(url)

    def send_request(self, url: str | KeyRequest, *, now: float) -> bytes:
        """Return the response's body, or raise `ServiceUnavailableError` if the rate limit is reached."""
        with self._lock:
            if len(self._fetch_times) == MAX_FETCHES_PER_MINUTE and 0 <= now - self._fetch_times[0] < MINUTE:
                raise ServiceUnavailableError(
                    f"requests have named {MAX_FETCHES_PER_MINUTE} new URLs within a minute"
                )
            self._fetch_times.append(now)
        return self._fetch(url)


@dataclass(frozen=True, kw_only=True)
class FetchingProvider(Provider):
    """A provider that fetches URLs. It has no network access until `attach_fetcher` is called."""

    @cached_property
    def fetcher(self) -> Fetcher:
        raise ServiceUnavailableError("the provider has no fetcher; pass it through `attach_fetcher`")


def attach_fetcher(provider: Provider, fetch: Fetch) -> Provider:
    """Return a copy of `provider` that uses `fetch`. Reuse it: it has the cache and the rate limit."""
    if not isinstance(provider, FetchingProvider):
        return provider
    connected = replace(provider)
    object.__setattr__(connected, "fetcher", Fetcher(fetch))  # not a field, since fields are options
    return connected
