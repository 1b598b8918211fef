"""The processor function's entry point."""

import os
import sys
from collections.abc import Mapping
from typing import Any

from hookwell.aws.cold_start import WarmUp, suspend_gc
from hookwell.aws.lambda_context import LambdaContext
from hookwell.domain.constants import DEFAULT_LANE, LANE_VARIABLE
from hookwell.observability.log_level import reset_unfiltered_log_level

reset_unfiltered_log_level()

# The block ends before the handlers are imported: they may fork, or create garbage that must be collected.
with suspend_gc(), WarmUp() as _warm_up:
    from hookwell.runtime import Runtime

    _runtime = Runtime.from_lambda_environment()
    _runtime.aws.get_client("dynamodb")
    _warm_up.start_call(_runtime.store.pauses.is_paused, "")

    from hookwell.processor.messages import Processor, RestartRequired
    from hookwell.processor.startup import load_deployed_app

_processor = Processor(
    _runtime, load_deployed_app(_runtime), lane=os.environ.get(LANE_VARIABLE, DEFAULT_LANE)
)


def handler(event: Mapping[str, Any], context: LambdaContext) -> dict[str, Any]:
    try:
        return _processor(event, context)
    except RestartRequired as error:
        print(error, file=sys.stderr, flush=True)
    except KeyboardInterrupt:  # raised by a handler, so its text may quote a payload
        pass
    os._exit(1)  # a normal exit would wait for the threads that cannot be stopped
