"""Runs one responder for ingest. It stores nothing, so a result that is too late has no effect."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NoReturn

from hookwell.api.app import App
from hookwell.api.event import Event
from hookwell.api.parsers import is_validation_error
from hookwell.api.responder import Responder
from hookwell.api.steps import StepError
from hookwell.api.transaction import UnavailableTransaction
from hookwell.domain.record import IncomingEvent
from hookwell.domain.responders import ResponderOutput, deserialize_input
from hookwell.observability.reports import describe_error
from hookwell.processor import outcomes
from hookwell.processor.attempt import build_event
from hookwell.processor.calls import MAX_FLUSH_SECONDS, call_with_event, flush_integrations
from hookwell.processor.messages import RestartRequired
from hookwell.processor.runner import CallResult, Runner
from hookwell.processor.timeouts import HandlerTimeoutError, is_process_interrupt
from hookwell.processor.tracebacks import format_summary, format_traceback, truncate_message
from hookwell.providers.common.response_formats import encode_result, get_response_format
from hookwell.runtime import Runtime

RETURN_TIME_SECONDS = 0.03
"""A responder is interrupted this long before the deadline, so that ingest can store the traceback."""
GRACE_PERIOD_SECONDS = 1


class ResponderFunction:
    """The responder function's Lambda handler."""

    def __init__(self, runtime: Runtime, app: App) -> None:
        self._settings, self._clock, self._app = runtime.settings, runtime.clock, app
        self._runner = Runner(1, overlap=False)

    def __call__(self, values: Mapping[str, Any]) -> ResponderOutput:
        """Return the output for the input `values`.

        Raises:
            RestartRequired: If an async responder still blocks its event loop after the grace period.
        """
        name, incoming_event, deadline = deserialize_input(values)
        if (responder := self._app.responders.get(name)) is None:
            return {"reason": "the responder function has no responder of that name"}
        output = self._run_responder(responder, incoming_event, deadline - RETURN_TIME_SECONDS)

        def get_flush_seconds() -> float:
            remaining_seconds = deadline - self._clock.now()
            return remaining_seconds if "result" in output else 2 * MAX_FLUSH_SECONDS

        flush_integrations(self._app, get_flush_seconds)
        if self._runner.stuck_handler_names:
            raise RestartRequired(f"the process must end, because {name!r} blocks its event loop")
        return output

    def _run_responder(
        self, responder: Responder, incoming: IncomingEvent, deadline: float
    ) -> ResponderOutput:
        if self._clock.now() >= deadline:
            return {"reason": "the responder function started too late"}
        provider_name = self._settings.sources[responder.source].provider

        def call(event: Event) -> CallResult:
            timeout = max(round(deadline - self._clock.now(), 3), 0.001)
            result = self._runner.call(responder, event, timeout, GRACE_PERIOD_SECONDS)
            if result.error is not None:
                return result
            try:
                encoded = encode_result(_convert_twiml(result.value), _convert_object)
                if "value" in encoded:
                    get_response_format(provider_name, event.type).validate_value(encoded["value"])
            except Exception as error:
                return CallResult(error.with_traceback(None))
            return replace(result, value=encoded)

        try:
            event = build_event(
                incoming,
                incoming.content,
                responder,
                attempt=1,
                transaction=UnavailableTransaction("a responder"),
                step_runner=_UnavailableStepRunner(),
            )
        except BaseException as error:  # the model's validators can raise anything
            if is_validation_error(error):
                detail = truncate_message(outcomes.from_invalid_payload(error).error or "")
                return {"reason": "the payload does not fit the responder's model", "error": detail}
            if is_process_interrupt(error):
                raise
            return _describe_failure(error)
        result = call_with_event(self._app, event, call)
        return {"result": result.value} if result.error is None else _describe_failure(result.error)


class _UnavailableStepRunner:
    def run_step(self, name: str, *_: object) -> NoReturn:
        raise StepError(f"step {name!r}: a responder has no steps or sleeps; use an @app.on handler")

    sleep = run_step


def _describe_failure(error: BaseException) -> ResponderOutput:
    is_timeout = isinstance(error, HandlerTimeoutError)
    reason = "the responder timed out" if is_timeout else f"the responder failed with {describe_error(error)}"
    output = ResponderOutput(
        reason=reason.removesuffix(" in "),
        error=reason if is_timeout else truncate_message(format_summary(error)),
    )
    if error.__traceback__:
        output["traceback"] = format_traceback(error)
    return output


def _convert_twiml(value: Any) -> object:
    """Twilio's SDK builds TwiML as objects."""
    return value.to_xml() if hasattr(value, "to_xml") else value


def _convert_object(value: Any) -> object:
    """The objects of Slack's SDK have `to_dict`. Models, dataclasses, dates and decimals use pydantic."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value)
