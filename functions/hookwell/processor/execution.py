"""The one path of an attempt, for single and batch handlers: admission, the call, then the commit."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from hookwell.aws.clients import AWS_ERRORS
from hookwell.domain.errors import UnsupportedFormatVersionError
from hookwell.processor import outcomes
from hookwell.processor.admission import POLICIES
from hookwell.processor.admission.selectors import SelectorError
from hookwell.processor.attempt import Attempt
from hookwell.processor.calls import call_with_batch, call_with_event
from hookwell.processor.outcomes import Outcome
from hookwell.processor.runner import CallResult
from hookwell.processor.timeouts import is_process_interrupt
from hookwell.store.events import ActionsRejectedError, ConcurrentModificationError
from hookwell.store.table import TransactionConflictError


def apply_policies(attempt: Attempt) -> None:
    """Ask the policies in order. The first that stops `attempt` sets its outcome."""
    try:
        attempt.outcome = next(filter(None, (policy(attempt) for policy in POLICIES)), None)
    except (TransactionConflictError, *AWS_ERRORS) as error:
        attempt.outcome = outcomes.from_aws_error(error)
    except SelectorError as error:
        attempt.outcome = outcomes.fail(str(error))
    except UnsupportedFormatVersionError as error:
        attempt.outcome = outcomes.wait(str(error))
    except BaseException as error:  # the user's validators and subject function run in policies
        if is_process_interrupt(error):
            raise
        attempt.outcome = outcomes.from_exception(error)


def execute(attempts: Sequence[Attempt]) -> None:
    """Call one handler once, with the events of the admitted `attempts`, and set their outcomes."""
    if admitted := [attempt for attempt in attempts if attempt.outcome is None]:
        runner = admitted[0].invocation.runner
        runner.run_on_handler_thread(admitted[0].handler, lambda: _call_handler(admitted))


def commit(attempt: Attempt) -> None:
    """Record the outcome, in one transaction with the handler's writes and the release of its reservations.

    Raises:
        ConcurrentModificationError: If the lease has been lost.
    """
    assert attempt.outcome is not None
    outcome = attempt.outcome
    try:
        try:
            _commit_outcome(attempt, outcome)
        except (ActionsRejectedError, TransactionConflictError, *AWS_ERRORS) as error:
            if not outcome.writes:
                raise
            _commit_outcome(attempt, outcomes.from_failed_transaction(outcome, error))
    except ConcurrentModificationError:
        with suppress(TransactionConflictError, *AWS_ERRORS):  # the reservations also expire
            _release_reservations(attempt, outcomes.wait("the lease was lost") if outcome.writes else outcome)
        raise
    finally:
        attempt.cleanup.close()


def _call_handler(attempts: Sequence[Attempt]) -> None:
    for attempt in attempts:
        apply_policies(attempt)
    if not (attempts := [attempt for attempt in attempts if attempt.outcome is None]):
        return
    invocation, handler = attempts[0].invocation, attempts[0].handler
    events = [attempt.event for attempt in attempts]

    def call(argument: object) -> CallResult:
        timeout, grace_period = invocation.get_timeout(handler), invocation.get_grace_period(handler)
        return invocation.runner.call(handler, argument, timeout, grace_period)

    started_at = invocation.runtime.clock.now()
    if handler.batch:
        results = call_with_batch(invocation.app, events, call)
    else:
        results = [call_with_event(invocation.app, events[0], call)]
    duration = invocation.runtime.clock.now() - started_at
    for attempt, result in zip(attempts, results, strict=True):
        if result.error is None:
            outcome = outcomes.from_return(attempt.event)
        else:
            outcome = outcomes.from_exception(result.error, is_shared=result.is_shared)
        outcome = attempt.journal.close(result.error) or outcome
        attempt.has_started = True
        attempt.outcome = replace(
            outcome,
            error=outcome.error or attempt.note,
            duration=duration,
            is_still_running=result.is_still_running,
        )


def _commit_outcome(attempt: Attempt, outcome: Outcome) -> None:
    writes = {write.description: write.action for write in outcome.writes}
    # While the handler's work can still run, its reservations stay. They expire after the process ends.
    reservations = {} if outcome.is_still_running else attempt.reservations
    releases = {name: reservation.build_release_action(outcome) for name, reservation in reservations.items()}
    try:
        attempt.lease.record_outcome(attempt.handler, outcome, writes | releases)
    except ActionsRejectedError as error:
        if releases.keys() & error.names:  # a reservation expires only when the lease does
            raise ConcurrentModificationError(None) from None
        raise
    except TransactionConflictError:
        if writes or not releases:
            raise
        # Competitors for a lock cancel the transactions that include it, but cannot cancel a plain write.
        _release_reservations(attempt, outcome)
        attempt.lease.record_outcome(attempt.handler, outcome, {})


def _release_reservations(attempt: Attempt, outcome: Outcome) -> None:
    while attempt.reservations and not attempt.is_still_running:
        _, reservation = attempt.reservations.popitem()
        reservation.release(outcome)
