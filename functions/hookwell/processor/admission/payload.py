"""No handler starts with a payload that fails the validation of its model."""

from hookwell.api.parsers import is_validation_error
from hookwell.processor import outcomes
from hookwell.processor.attempt import Attempt
from hookwell.processor.outcomes import Outcome


def check_payload(attempt: Attempt) -> Outcome | None:
    try:
        attempt.event  # noqa: B018 - building it is the validation
    except ValueError as error:
        if not is_validation_error(error):
            raise
        return outcomes.from_invalid_payload(error)
    return None
