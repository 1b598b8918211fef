"""The errors that end a command with a message instead of a traceback."""

from hookwell.domain.errors import OperationError


class CommandError(OperationError):
    """Ends a command with this message, which names the cause and the remedy."""


def describe_expected_error(error: Exception) -> str | None:
    """Return the message to print for `error`, or None if it is a bug, which needs a traceback."""
    if isinstance(error, OperationError):
        return str(error)
    # Imported here, because they load boto3.
    from hookwell.api.app import AppError
    from hookwell.config import ConfigError
    from hookwell.operations.errors import describe_operation_error

    return str(error) if isinstance(error, ConfigError | AppError) else describe_operation_error(error)
