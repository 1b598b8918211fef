"""Keeps the ingest and processor workers running, and restarts them when the project's files change."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread
from typing import Any

from hookwell.config.loading import CONFIG_FILE_NAME
from hookwell.config.names import get_secret_variable_name
from hookwell.domain.errors import OperationError
from hookwell.providers import Reply
from hookwell_cli.dev_server.file_watcher import FileWatcher
from hookwell_cli.dev_server.ingest_host import IngestHost
from hookwell_cli.dev_server.processor_host import ProcessorHost
from hookwell_cli.dev_server.project import Project
from hookwell_cli.errors import describe_expected_error
from hookwell_cli.output.terminal import escape_terminal_text, print_error, stdout_console

POLL_INTERVAL_SECONDS = 0.2


class Supervisor:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._ingest, self._processor = IngestHost(project), ProcessorHost(project)
        self._message_enqueued, self._stop_requested, self._restart_requested = Event(), Event(), Event()
        self._watcher = FileWatcher(project.config, self._stop_requested)
        self._is_config_valid = True
        self._source_lines: list[str] = []

    @contextmanager
    def run_workers(self) -> Iterator[None]:
        """Run the workers for the duration of the block.

        Raises:
            CommandError: The first load failed. Later failures are printed, and retried on the next edit.
        """
        try:
            self._processor.start_worker()
            self._ingest.reload()
            self._processor.load_handlers()
            self._print_sources_if_changed()
            for step in (self._reload_on_change, self._poll_queues):
                Thread(target=self._repeat_until_stopped, args=(step,), daemon=True).start()
            yield
        finally:
            self._stop_requested.set()
            self._processor.stop()
            self._ingest.stop()

    def ingest(self, event: Mapping[str, Any]) -> Reply:
        """Return the response to an API Gateway `event`, and wake the queue poller."""
        reply = self._ingest.ingest(event)
        if reply.status < 300:
            self._message_enqueued.set()
        return reply

    def get_health(self) -> dict[str, str]:
        """Return the body of `/health`. Blocks while ingest is reloading."""
        with self._ingest.lock:
            is_loaded = self._processor.is_ready and not self._restart_requested.is_set()
            return {"status": "ok", "handlers": "running" if is_loaded else "waiting"}

    def _repeat_until_stopped(self, step: Callable[[], None]) -> None:
        while not self._stop_requested.is_set():
            try:
                step()
            except BrokenPipeError:
                pass  # stdout is closed, but events must still be processed
            except Exception as error:
                if not self._stop_requested.wait(POLL_INTERVAL_SECONDS):
                    print_error(describe_expected_error(error) or repr(error))

    def _reload_on_change(self) -> None:
        if not (changed_files := self._watcher.wait_for_changes(self.project.config)):
            return
        with self._ingest.lock:
            self._restart_requested.set()
            notice = f"{self._summarize_paths(changed_files)} changed; reloading"
            stdout_console.print(escape_terminal_text(notice, "dim"))
            self._is_config_valid = False
            try:
                self._ingest.reload()
            except OperationError as error:
                print_error(
                    f"{error}\nRequests are accepted with the previous settings, "
                    "and are processed after you save a fix."
                )
                return
            self._is_config_valid = True
            self._print_sources_if_changed()

    def _poll_queues(self) -> None:
        if self._restart_requested.is_set():
            self._restart_processor()
        self._message_enqueued.clear()
        try:
            if not self._processor.process_next_batch():
                self._message_enqueued.wait(POLL_INTERVAL_SECONDS)
        except OperationError as error:
            if not self._stop_requested.is_set():
                self._restart_requested.set()
                print_error(f"processor: {error}; restarting it")

    def _restart_processor(self) -> None:
        self._processor.stop()
        self._restart_requested.clear()
        try:
            self._processor.start_worker()  # its imports overlap with those of ingest's new worker
            if not self._should_load_handlers():
                self._processor.stop()
                return
            self._processor.load_handlers(cancel_event=self._restart_requested)
        except OperationError as error:
            if self._should_load_handlers():
                print_error(f"{error}\nEvents are stored, and are processed after you save a fix.")
        else:
            stdout_console.print("handlers loaded", style="dim")

    def _should_load_handlers(self) -> bool:
        """Wait until a new configuration has been validated. False if it is invalid or already outdated."""
        with self._ingest.lock:
            is_outdated = self._stop_requested.is_set() or self._restart_requested.is_set()
            return self._is_config_valid and not is_outdated

    def _summarize_paths(self, paths: set[Path]) -> str:
        first_path = min(paths).relative_to(self.project.config.root, walk_up=True)
        return f"{first_path} and {len(paths) - 1} more" if len(paths) > 1 else str(first_path)

    def _print_sources_if_changed(self) -> None:
        unused_variables = set(self.project.read_secret_variables())
        lines = []
        for source, origin in self._ingest.secret_origins.items():
            if self.project.config.sources[source].tenants:
                hint = f"add one with `hookwell tenants add {source} TENANT --local`"
                lines.append(f"{self.project.state.url}/webhooks/{source}/<tenant>  {hint}")
                continue
            variable = get_secret_variable_name(source)
            unused_variables.discard(variable)
            hint = (
                f"secret from {variable}"
                if origin.provided_secrets
                else f"generated secret; or set {variable}"
            )
            lines.append(f"{self.project.state.url}/webhooks/{source}  {hint}")
        lines += [
            f"{variable} matches no source in {CONFIG_FILE_NAME}" for variable in sorted(unused_variables)
        ]
        if lines != self._source_lines:
            self._source_lines = lines
            stdout_console.print(escape_terminal_text("\n".join(lines), lines=True))
