"""Keeps the handlers' log levels independent of Lambda's application log level."""

import logging
import os

UNFILTERED_LOG_LEVEL = "TRACE"
"""Lambda omits its per-invocation lines only in the JSON format, which requires an application log level."""


def reset_unfiltered_log_level() -> None:
    """Restore the loggers' default levels if Lambda's is `UNFILTERED_LOG_LEVEL`.

    Lambda's runtime and Powertools apply that level to their loggers. Call this before any AWS call,
    because botocore logs payloads and secrets at DEBUG.
    """
    if os.environ.get("AWS_LAMBDA_LOG_LEVEL") == UNFILTERED_LOG_LEVEL:
        del os.environ["AWS_LAMBDA_LOG_LEVEL"]
        logging.getLogger().setLevel(logging.WARNING)
