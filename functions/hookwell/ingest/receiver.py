"""Handles one request, from API Gateway's event to the response."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from ipaddress import IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING, Any

from hookwell.aws.lambda_context import LambdaContext, get_deadline
from hookwell.aws.secret_cache import SecretCache
from hookwell.config.settings import Source
from hookwell.domain.keys import is_valid_tenant
from hookwell.domain.record import IncomingEvent, Record
from hookwell.domain.request_errors import (
    ForbiddenError,
    MethodNotAllowedError,
    RequestError,
    ServiceUnavailableError,
    UnknownSourceError,
    UnusableSecretError,
)
from hookwell.ingest import gateway
from hookwell.ingest.event_parser import is_ignored, mark_as_altered, parse_events
from hookwell.ingest.event_writer import EventWriter
from hookwell.ingest.health import HealthCheck
from hookwell.ingest.provider_cache import ProviderCache
from hookwell.observability.reports import RequestReport, describe_error
from hookwell.providers import DAY, Forged, Proof, Provider, Reply, Request, Secret
from hookwell.providers.common.fetching import Fetch, fetch_over_https
from hookwell.providers.common.generic_provider import GenericProvider
from hookwell.providers.common.verification import authenticate
from hookwell.runtime import Runtime
from hookwell.store.payloads import MAX_INLINE_BYTES

if TYPE_CHECKING:
    from hookwell.ingest.responder_client import InvokeResponder
    from hookwell.ingest.responding import Exchange
    from hookwell.ingest.spooling import InvokeSweeper, Spooler
    from hookwell.ingest.tenant_secrets import TenantAuthenticator

MAX_UNSPOOLED_EVENTS = 100
"""A request with more is spooled, because each event's write adds over a millisecond to the response."""
_BINDING_MARGIN_SECONDS = 30 * DAY
"""Covers a tolerance that is increased later, and a second source with a larger tolerance."""


class Receiver:
    """The ingest function's Lambda handler.

    Args:
        fetch: Downloads the certificates that requests reference.
        invoke_responder: Runs a responder. By default, the deployed responder function does.
        invoke_sweeper: Starts the sweeper for a spooled request. By default, the deployed function.
        secrets: A cache that may have prefetched secrets. By default, a new one.
        max_preloaded_providers: Each later source's provider is loaded by its first request.
    """

    def __init__(
        self,
        runtime: Runtime,
        fetch: Fetch = fetch_over_https,
        invoke_responder: InvokeResponder | None = None,
        invoke_sweeper: InvokeSweeper | None = None,
        secrets: SecretCache | None = None,
        max_preloaded_providers: int | None = None,
    ) -> None:
        self._runtime = runtime
        self._secrets = secrets or SecretCache(runtime.aws, runtime.clock)
        self._event_writer = EventWriter(runtime)
        self._invoke_responder, self._invoke_sweeper = invoke_responder, invoke_sweeper
        if runtime.settings.responders and not invoke_responder:
            from hookwell.ingest.responding import create_invoker  # keeps other cold starts short

            self._invoke_responder = create_invoker(runtime)
        sources = runtime.settings.sources
        self._providers = ProviderCache(sources, fetch)
        for name in list(sources)[:max_preloaded_providers]:
            self._providers.find(name)
        self._allowed_networks = {
            name: [ip_network(cidr) for cidr in source.allow] for name, source in sources.items()
        }

    def __call__(self, event: gateway.GatewayEvent, context: LambdaContext) -> dict[str, Any]:
        """Return the response for API Gateway, and log one report. Errors become responses."""
        clock, report = self._runtime.clock, RequestReport()
        start_time = clock.now()
        try:
            if gateway.is_health_check(event):
                self._health_check.run()
                # Not reported, because it would count as an accepted webhook.
                return gateway.to_response(Reply.json({"healthy": True}))
            reply = self._handle_webhook(event, get_deadline(clock, context), report)
        except RequestError as error:
            reply = self._reject_request(error, report)
        except Exception as error:  # a 503 makes the sender retry, whatever the cause
            reply = self._reject_request(ServiceUnavailableError(describe_error(error)), report)
        report.status, report.duration = reply.status, clock.now() - start_time
        self._runtime.report(report)
        return gateway.to_response(reply)

    def _handle_webhook(self, event: gateway.GatewayEvent, deadline: float, report: RequestReport) -> Reply:
        # Route.
        report.address = gateway.get_source_ip(event)
        source_name, tenant = gateway.parse_path(event)
        source = self._runtime.settings.sources.get(source_name or "")
        if source is None or (tenant and not source.tenants):
            raise UnknownSourceError("the path names no source")
        report.source, report.tenant = source.name, tenant if tenant and is_valid_tenant(tenant) else None
        if source.tenants and not tenant:
            raise UnknownSourceError("the path names no tenant")
        self._check_address(source, report.address)
        provider = self._providers.get(source.name)
        url = source.get_url(self._runtime.resources.url, tenant)
        request = gateway.to_request(event, url=url, now=self._runtime.clock.now())
        if request.method not in provider.methods:
            raise MethodNotAllowedError(f"the source accepts only {' and '.join(provider.methods)}")

        # Authenticate.
        is_altered = gateway.is_body_altered(event)
        try:
            secret, proof = self._authenticate_request(source, tenant, provider, request)
        except Forged as error:
            if is_altered:
                raise Forged(f"{error}; the body is not valid UTF-8, so the HTTP API altered it") from None
            raise
        self._bind_signature(proof, provider, request, tenant)
        parse = partial(parse_events, source, provider, request, secret, tenant)
        handshake_reply = provider.handshake(request, secret)
        if handshake_reply and not self._has_handshake_responder(source, parse):
            # Anyone can name a tenant, so offers to tenants would be an unbounded number of items.
            if not tenant and (text := provider.read_offered_secret(request)):
                self._store_offer(source, text, request.received_at, report.address)
            report.outcome = "handshake"
            return handshake_reply

        # Store, then acknowledge.
        acknowledge = partial(provider.reply, request, secret)

        def open_exchange(incoming_event: IncomingEvent) -> Exchange:
            from hookwell.ingest.responding import Exchange

            return Exchange(
                self._runtime,
                self._invoke_responder,
                source=source,
                request=request,
                event=incoming_event,
                acknowledge=acknowledge,
                started_at=gateway.get_request_time(event, request.received_at),
                report=report,
            )

        reply = self._store_events(source, parse(), deadline, report, open_exchange, is_altered=is_altered)
        return reply or acknowledge()

    def _store_offer(self, source: Source, text: str, received_at: float, address: str) -> None:
        from hookwell.store.offered_secrets import OfferedSecret  # few providers need it at a cold start

        if self._runtime.resources.is_standby:
            raise ServiceUnavailableError("only the primary region stores an offered secret")
        self._runtime.store.offered_secrets.put(source.name, OfferedSecret(text, received_at, address))

    def _has_handshake_responder(self, source: Source, parse: Callable[[], list[IncomingEvent]]) -> bool:
        if not self._runtime.settings.responders:
            return False
        from hookwell.ingest.responding import has_handshake_responder

        return has_handshake_responder(self._runtime.settings, source, parse)

    def _check_address(self, source: Source, address_text: str) -> None:
        if not (networks := self._allowed_networks[source.name]):
            return
        address = ip_address(address_text)
        # A dual-stack endpoint may report an IPv4 caller as an IPv4-mapped IPv6 address.
        if isinstance(address, IPv6Address) and address.ipv4_mapped:
            address = address.ipv4_mapped
        if not any(address in network for network in networks):
            raise ForbiddenError("the address is not in the source's allow list")

    @cached_property
    def _health_check(self) -> HealthCheck:
        secret_names = [
            self._runtime.resources.get_secret_name(name)
            for name, source in self._runtime.settings.sources.items()
            if not source.tenants and (provider := self._providers.find(name)) and provider.secret_fields
        ]
        return HealthCheck(self._runtime, self._secrets, secret_names)

    @cached_property
    def _tenant_authenticator(self) -> TenantAuthenticator:
        from hookwell.ingest.tenant_secrets import TenantAuthenticator  # keeps other cold starts short

        return TenantAuthenticator(self._runtime)

    def _authenticate_request(
        self, source: Source, tenant: str | None, provider: Provider, request: Request
    ) -> tuple[Secret, Proof]:
        if tenant:
            return self._tenant_authenticator.authenticate(source.name, tenant, provider, request)
        if not provider.secret_fields:
            return authenticate(provider, request, [])
        secret_name = self._runtime.resources.get_secret_name(source.name)
        try:
            return authenticate(provider, request, self._secrets.get(secret_name))
        except Forged, UnusableSecretError:
            # The secret may have been rotated since it was cached.
            if not self._secrets.refresh(secret_name):
                raise
        return authenticate(provider, request, self._secrets.get(secret_name))

    def _bind_signature(self, proof: Proof, provider: Provider, request: Request, tenant: str | None) -> None:
        """Bind a signature that does not cover the body to the first body that it is sent with."""
        if proof.binding is None:
            return
        if self._runtime.resources.is_standby:
            raise ServiceUnavailableError(
                "only the primary region can check whether the signature has been used with another body"
            )
        expiry_time = (
            None
            if proof.signed_at is None
            else proof.signed_at + provider.tolerance + _BINDING_MARGIN_SECONDS
        )
        if not self._runtime.store.signature_bindings.bind(proof.binding, request.body, expiry_time, tenant):
            raise Forged(f"the signature has been used with another body{' or tenant' if tenant else ''}")

    def _store_events(
        self,
        source: Source,
        events: list[IncomingEvent],
        deadline: float,
        report: RequestReport,
        open_exchange: Callable[[IncomingEvent], Exchange],
        *,
        is_altered: bool,
    ) -> Reply | None:
        """Return the stored response, if the request has one event and that has a response."""
        if events:
            report.id, report.type, report.subject = events[0].key.id, events[0].type, events[0].subject
            report.tenant = events[0].key.tenant or None
        selected_events = [event for event in events if not is_ignored(source, event)]
        if is_altered:
            selected_events = [mark_as_altered(event) for event in selected_events]

        def report_qualified_event(event: IncomingEvent, stored_event: IncomingEvent) -> None:
            if (event.key, event.discriminator) == (events[0].key, events[0].discriminator):
                report.id, report.type = stored_event.key.id, stored_event.type

        exchange: Exchange | None = None
        reply: Reply | None = None
        if self._runtime.settings.responders and len(events) == len(selected_events) == 1:
            exchange = open_exchange(selected_events[0])
            selected_events = [exchange.event]

        def resolve_response(record: Record, is_new: bool) -> None:
            nonlocal reply
            if record.response and len(events) == 1:  # its responder may have been removed since
                reply = (exchange or open_exchange(events[0])).resolve_response(record, is_new)

        remaining_events, counts = self._spool_events(selected_events)
        counts += self._event_writer.write_events(
            remaining_events, deadline, report_qualified_event, resolve_response
        )
        # Adding counters drops the counts that are zero.
        report.counts = counts + Counter(
            ignored=len(events) - len(selected_events), altered=len(selected_events) if is_altered else 0
        )
        outcomes = ("spooled", "new", "revived", "duplicate")
        report.outcome = next((outcome for outcome in outcomes if outcome in report.counts), "ignored")
        return reply

    def _spool_events(self, events: list[IncomingEvent]) -> tuple[list[IncomingEvent], Counter[str]]:
        """Spool the small events if they are many. Return the other events, and the counts to report."""
        small_events = [event for event in events if len(event.content.payload.body) <= MAX_INLINE_BYTES]
        if len(small_events) <= MAX_UNSPOOLED_EVENTS or self._runtime.resources.is_standby:
            return events, Counter()
        large_events = [event for event in events if len(event.content.payload.body) > MAX_INLINE_BYTES]
        return large_events, self._spooler.spool_events(small_events)

    @cached_property
    def _spooler(self) -> Spooler:
        from hookwell.ingest.spooling import Spooler  # keeps other cold starts short

        return Spooler(self._runtime, self._invoke_sweeper)

    def _reject_request(self, error: RequestError, report: RequestReport) -> Reply:
        report.outcome, report.reason = "refused", str(error)
        reply = Reply.json({"error": error.response_message}, error.status)
        match error, self._providers.loaded.get(report.source or ""):
            case MethodNotAllowedError(), Provider(methods=methods):
                return replace(reply, headers={**reply.headers, "allow": ", ".join(methods)})
            case Forged(), GenericProvider(response=response) as provider if response == {}:
                # A sender that requires an empty success body, such as Xero, requires it of a 401 too.
                return Reply(error.status, headers=provider.challenge_headers)
            case Forged(), Provider(challenge_headers=challenge):
                return replace(reply, headers={**reply.headers, **challenge})
        return reply
