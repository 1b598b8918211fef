"""Each source's provider, loaded on first use, so that a cold start does not grow with the sources."""

from collections.abc import Mapping

from hookwell.config.settings import Source
from hookwell.domain.request_errors import ServiceUnavailableError
from hookwell.observability.reports import describe_error
from hookwell.providers import Provider
from hookwell.providers.common.fetching import Fetch, attach_fetcher


class ProviderCache:
    def __init__(self, sources: Mapping[str, Source], fetch: Fetch) -> None:
        self._sources, self._fetch = sources, fetch
        self.loaded: dict[str, Provider] = {}
        """By source name."""
        self._load_errors: dict[str, str] = {}

    def get(self, source_name: str) -> Provider:
        """Return the source's provider, or raise `ServiceUnavailableError` if it cannot be loaded."""
        if (provider := self.find(source_name)) is None:
            raise ServiceUnavailableError(self._load_errors[source_name])
        return provider

    def find(self, source_name: str) -> Provider | None:
        """Like `get`, but return None. A load that failed is not repeated."""
        if source_name not in self.loaded and source_name not in self._load_errors:
            source = self._sources[source_name]
            try:
                self.loaded[source_name] = attach_fetcher(source.load_provider(), self._fetch)
            except (Exception, SystemExit) as error:  # a custom provider's module can raise anything
                self._load_errors[source_name] = _describe_load_error(source, error)
        return self.loaded.get(source_name)


def _describe_load_error(source: Source, error: BaseException) -> str:
    module = f" (module {error.name!r})" if isinstance(error, ImportError) and error.name else ""
    return f"provider {source.provider!r} cannot be loaded: {describe_error(error)}{module}"
