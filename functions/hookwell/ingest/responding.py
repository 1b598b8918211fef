"""Decides the response to an event that has a responder.

The event is stored together with its fallback, and is not due until the responder's deadline. Only the
request that stored it calls the responder, and the result replaces the fallback only while the record still
awaits it. So after a crash, a timeout or a failed write, the fallback is already the stored decision.

A standby rejects such an event, because only the primary table knows whether it has a response already.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase

from hookwell.aws.clients import AWS_ERRORS, get_error_code
from hookwell.config.settings import Settings, Source
from hookwell.domain.record import FALLBACK, IncomingEvent, Record, Response, Status, TimelineEntry
from hookwell.domain.request_errors import ServiceUnavailableError
from hookwell.domain.responders import (
    MAX_TIMEOUT_SECONDS,
    RESPONDER_FUNCTION_VARIABLE,
    EncodedResult,
    ResponderOutput,
    find_responder,
    serialize_input,
)
from hookwell.ingest.responder_client import InvokeResponder, ResponderClient
from hookwell.observability.reports import RequestReport
from hookwell.providers import Reply, Request
from hookwell.providers.common.response_formats import get_response_format
from hookwell.runtime import Runtime
from hookwell.store.table import TransactionConflictError

POLL_INTERVAL_SECONDS = 0.05
_WRITE_ERRORS = (TransactionConflictError, *AWS_ERRORS)


def create_invoker(runtime: Runtime) -> InvokeResponder | None:
    """Return the client of the deployed responder function. A standby has none."""
    function_arn = os.environ.get(RESPONDER_FUNCTION_VARIABLE)
    return ResponderClient(runtime.aws, function_arn) if function_arn else None


def has_handshake_responder(
    settings: Settings, source: Source, parse: Callable[[], list[IncomingEvent]]
) -> bool:
    """Return whether a handshake is an event, because a responder takes it. `parse` returns its events."""
    patterns = get_response_format(source.provider, "*").handshake_types
    return bool(patterns) and any(
        fnmatchcase(event.type, pattern) and find_responder(settings.responders, source.name, event.type)
        for event in parse()
        for pattern in patterns
    )


class Exchange:
    """The response to one request that contains one event.

    Args:
        acknowledge: Returns the provider's ordinary success response.
        started_at: When API Gateway received the request, so that ingest's cold start counts too.

    Raises:
        ServiceUnavailableError: The event has a responder, and this region is a standby.
    """

    def __init__(
        self,
        runtime: Runtime,
        invoke_responder: InvokeResponder | None,
        *,
        source: Source,
        request: Request,
        event: IncomingEvent,
        acknowledge: Callable[[], Reply],
        started_at: float,
        report: RequestReport,
    ) -> None:
        self._events, self._clock, self._invoke = runtime.store.events, runtime.clock, invoke_responder
        self._request, self._acknowledge = request, acknowledge
        self._started_at, self._report = started_at, report
        self._format = get_response_format(source.provider, event.type)
        self.event = event
        """The event to store: with its fallback, if it has a responder."""
        if spec := find_responder(runtime.settings.responders, source.name, event.type):
            if runtime.resources.is_standby:
                raise ServiceUnavailableError(
                    f"only the primary region can determine the response of responder {spec['name']!r}"
                )
            deadline = started_at + self._format.get_timeout(spec["timeout"])
            self.event = replace(
                event,
                response=self._render_result(spec["name"], spec["fallback"], is_fallback=True),
                response_deadline=deadline,
            )

    def resolve_response(self, record: Record, is_new: bool) -> Reply:
        """Return the final response for `record`, which has one. `is_new` is whether this request stored it.

        Raises:
            ServiceUnavailableError, BotoCoreError, ClientError: The final response is unknown.
        """
        assert record.response
        if record.erased:  # an error status would make the sender retry, or disable the endpoint
            return self._acknowledge()
        self._report.responder = record.response.responder
        if not record.awaits_response:
            response = record.response
        else:
            response = self._call_responder(record) if is_new else self._wait_for_response(record)
        self._report.response_time = self._clock.now() - self._started_at
        return Reply(response.status, response.body, response.headers)

    def _call_responder(self, record: Record) -> Response:
        fallback = record.response
        assert fallback
        output = self._invoke_until_deadline(fallback.responder, record)
        if "result" in output:
            response = self._render_result(fallback.responder, output["result"], is_fallback=False)
            try:
                return self._store_response(record, response, output)
            except _WRITE_ERRORS as error:
                # That write may still take effect, so only another write can determine the response.
                reason = f"storing the result failed with {get_error_code(error)}"
                return self._store_response(record, fallback, {"reason": reason})
        try:
            return self._store_response(record, fallback, output)
        except _WRITE_ERRORS:  # no request can store any other response now
            self._report_decision(self._build_entry(fallback, output), output["reason"])
            return fallback

    def _invoke_until_deadline(self, name: str, record: Record) -> ResponderOutput:
        event, deadline = replace(self.event, key=record.key, type=record.type), record.due
        if self._invoke is None:
            return {"reason": "no responder function is deployed"}
        if (timeout := deadline - self._clock.now()) <= 0:
            return {"reason": "the timeout passed before ingest could call the responder"}
        try:
            output = self._invoke(serialize_input(name, event, deadline), timeout)
            if "result" not in output or self._clock.now() <= deadline:
                return output
        except TimeoutError:
            pass
        except Exception as error:
            return {"reason": f"invoking the responder function failed with {get_error_code(error)}"}
        return {"reason": f"no result within the timeout of {round(deadline - self._started_at, 2):g} s"}

    def _wait_for_response(self, record: Record) -> Response:
        """Wait for the request that stored `record`. If it misses its deadline, confirm the fallback."""
        deadline = min(record.due, self._clock.now() + MAX_TIMEOUT_SECONDS)
        while record.awaits_response and (remaining_seconds := deadline - self._clock.now()) > 0:
            self._clock.sleep(min(remaining_seconds, POLL_INTERVAL_SECONDS))
            record = self._read_record(record)
        assert record.response
        if not record.awaits_response:
            return record.response
        reason = "the request that called the responder stored no result within the timeout"
        return self._store_response(record, record.response, {"reason": reason})

    def _store_response(self, record: Record, response: Response, output: ResponderOutput) -> Response:
        """Store `response` unless another is final, and return the final one."""
        entry = self._build_entry(response, output)
        if self._events.record_response(record, response, entry):
            self._report_decision(entry, output.get("reason"))
            return response
        current = self._read_record(record)
        assert current.response
        if current.response.is_fallback and not current.has_response_entry:  # a processor leased it first
            reason = "the result was stored too late"
            self._report_decision(self._build_entry(current.response, {"reason": reason}), reason)
        return current.response

    def _read_record(self, record: Record) -> Record:
        if (current := self._events.get(record.key)) is None:
            raise ServiceUnavailableError("the event was deleted while it awaited its response")
        return current

    def _render_result(self, responder: str, result: EncodedResult, *, is_fallback: bool) -> Response:
        reply = self._format.render_result(result, self._request, self._acknowledge)
        return Response(responder, reply.status, reply.body, dict(reply.headers), is_fallback)

    def _build_entry(self, response: Response, output: ResponderOutput) -> TimelineEntry:
        now = self._clock.now()
        return TimelineEntry(
            at=round(now, 3),
            handler=response.responder,
            outcome=response.outcome,
            before=Status.PENDING,
            after=Status.PENDING,
            duration=round(now - self._started_at, 3),
            error=output.get("error") or output.get("reason"),
            traceback=output.get("traceback"),
        )

    def _report_decision(self, entry: TimelineEntry, reason: str | None) -> None:
        self._report.response_entry = entry
        self._report.reason = reason if entry.outcome == FALLBACK else None
