"""The entry point of a worker process, which loads the project's code and invokes the functions."""

import os
import signal
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Thread
from typing import Any

from rich.text import Text

from hookwell.api.app import App
from hookwell.config import load_config
from hookwell.config.model import Config
from hookwell.ingest import gateway
from hookwell.local.certificates import make_dev_fetcher
from hookwell.local.deployment import LocalDeployment
from hookwell.local.functions import Functions
from hookwell.local.handler_variables import set_handler_variables
from hookwell.observability.reports import EventReport, Report
from hookwell.observability.telemetry import Telemetry
from hookwell.processor.loading import load_app
from hookwell.processor.messages import RestartRequired
from hookwell.providers import Reply
from hookwell.providers.common.fetching import KeyRequest
from hookwell_cli.dev_server.dev_secrets import SecretOrigins, read_certificate_secrets, update_secrets
from hookwell_cli.dev_server.responder_host import ResponderHost
from hookwell_cli.dev_server.state import DevState
from hookwell_cli.output.report_formatting import describe_failure, format_report
from hookwell_cli.output.terminal import stdout_console

_UNPRINTED_OUTCOMES = ("dropped", "rerouted", "waiting")
"""The outcomes of a message that is redundant, in the wrong lane or not yet due."""


class Instance:
    """`Worker.call` invokes these methods by name. `configure` must be first."""

    def configure(self, config_path: Path, state: DevState) -> Config:
        """Load and return the configuration, and connect to the moto server in `state`."""
        config = self._config = load_config(config_path)
        self._app = App()
        self._responder_host: ResponderHost | None = None
        self._config_path, self._state = config_path, state
        self._telemetry = Telemetry(state.resources.name, state.log.open("a", encoding="utf-8"))
        self._deployment = LocalDeployment(
            config.to_settings(), state.resources, aws=state.create_clients(), report=self._emit_report
        )
        return config

    def provision(self, variables: Mapping[str, str]) -> SecretOrigins:
        """Update the resources and the secrets to match the configuration. See `update_secrets`."""
        resources = self._deployment.resources
        self._deployment.provision(name=resources.name, url=resources.url)
        return update_secrets(self._deployment, variables)

    def load_handlers(self) -> list[str]:
        """Import the handlers, and return the qualified names of their `local_setup` functions."""
        set_handler_variables(self._config)
        self._app = load_app(self._deployment.settings)
        self._setups = {f"{setup.__module__}.{setup.__qualname__}": setup for setup in self._app.local_setups}
        return list(self._setups)

    def run_setup(self, name: str) -> None:
        self._setups[name]()

    def start_responders(self) -> None:
        """Start the responders' own worker, if there are any."""
        if self._deployment.settings.responders:
            self._responder_host = ResponderHost(self._config_path, self._state)

    def ingest(self, event: dict[str, Any]) -> Reply:
        """Invoke ingest. The time spent waiting for a reload does not count against a responder's timeout."""
        sources = {spec["source"] for spec in self._deployment.settings.responders}
        if self._responder_host and gateway.parse_path(event)[0] in sources:
            self._responder_host.wait_until_loaded()
        functions = self._functions
        event["requestContext"]["timeEpoch"] = int(time.time() * 1000)
        return functions.ingest(event, lambda job: Thread(target=job, daemon=True).start())

    def invoke_function(self, method_name: str, *arguments: object) -> Any:
        """Call a method of `Functions`, and return its result."""
        return getattr(self._functions, method_name)(*arguments)

    @cached_property
    def _functions(self) -> Functions:
        return self._deployment.start_functions(
            self._app, self._fetch_certificate, invoke_responder=self._responder_host
        )

    def _fetch_certificate(self, url: str | KeyRequest) -> bytes:
        return make_dev_fetcher(read_certificate_secrets(self._deployment))(url)

    def _emit_report(self, report: Report) -> None:
        self._telemetry(report)
        if (
            isinstance(report, EventReport)
            and report.outcome in _UNPRINTED_OUTCOMES
            and not report.dead_letter
        ):
            return
        timestamp = time.strftime("%H:%M:%S ")
        lines = (line for block in format_report(report) for line in block.split())
        if text := Text("\n" + " " * len(timestamp)).join(lines):
            with suppress(BrokenPipeError):
                stdout_console.print(Text.assemble((timestamp, "dim"), text))


def serve_calls(connection: Connection) -> None:
    """Serve calls until `connection` closes, on the main thread, where a timeout can interrupt a handler."""
    instance = Instance()
    with suppress(EOFError, ConnectionError):
        while True:
            # The parent also receives SIGINT, and ends this process. pdb replaces the handler, so reset it.
            signal.signal(signal.SIGINT, lambda *_: None)
            method_name, arguments = connection.recv()
            try:
                result = getattr(instance, method_name)(*arguments)
            except Exception as error:
                connection.send((None, describe_failure(error)))
            else:
                connection.send((result, None))


if __name__ == "__main__":
    os.set_inheritable(int(sys.argv[1]), False)
    try:
        serve_calls(Connection(int(sys.argv[1])))
    except RestartRequired as error:
        print(error, file=sys.stderr)
        os._exit(1)
    os._exit(0)  # a normal exit would wait for threads that handlers have left running
