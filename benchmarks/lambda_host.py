"""Emulates Lambda's runtime: `python -I -S lambda_host.py DIRECTORY MODULE.HANDLER RESPONSE_DESCRIPTOR`.

Reads one JSON event per line from stdin, and writes one JSON line with the response and the timings.
"""

import json
import logging
import os
import sys
import time
from importlib import import_module

_TIMEOUT_SECONDS = int(os.environ.get("TIMEOUT_SECONDS", 120))


class LambdaContext:
    function_name = "benchmark"
    function_version = "$LATEST"
    memory_limit_in_mb = 1024
    invoked_function_arn = "arn:aws:lambda:us-east-1:123456789012:function:benchmark"
    aws_request_id = "52fdfc07-2182-454f-963f-5f0f9a621d72"

    def get_remaining_time_in_millis(self) -> int:
        return _TIMEOUT_SECONDS * 1000


def serve_events(bundle_directory: str, handler_path: str, response_descriptor: str) -> None:
    logging.basicConfig()  # as Lambda's own runtime does
    if clock_offset := float(os.environ.get("CLOCK_OFFSET_SECONDS", 0)):
        time.time = lambda: time.time_ns() / 1e9 + clock_offset
    sys.path.insert(0, bundle_directory)
    module, _, name = handler_path.rpartition(".")
    handler = getattr(import_module(module), name)
    for line in sys.stdin.buffer:
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        response = handler(json.loads(line), LambdaContext())
        sys.stdout.flush()
        cpu_end = time.process_time()
        result = {
            "response": response,
            "wall": time.perf_counter() - wall_start,
            "cpu": cpu_end - cpu_start,
            "total_cpu": cpu_end,
        }
        os.write(int(response_descriptor), json.dumps(result).encode() + b"\n")


if __name__ == "__main__":
    serve_events(*sys.argv[1:])
