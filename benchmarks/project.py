"""A user's project in a temporary directory, and timing the commands and servers that run in it."""

import os
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import NamedTemporaryFile, TemporaryDirectory

import httpx

from benchmarks.instance import VerificationError
from hookwell.local.environment import build_isolated_environment

TIMEOUT_SECONDS = 300
POLL_INTERVAL_SECONDS = 0.005

HANDLERS = 'from hookwell import App\napp = App()\n@app.on("stripe", "*")\ndef ignore(event): pass\n'
STRIPE_SOURCE = '[sources.stripe]\nprovider = "stripe"\n'
_HOOKWELL_ARGUMENTS = ("-m", "hookwell_cli")


@dataclass(frozen=True)
class Timing:
    wall_seconds: float
    cpu_seconds: float
    """Of the child processes that ended during the call."""


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    output_path: Path

    def wait_for_output(self, pattern: str, match_count: int = 1) -> str:
        """Wait until the output matches `pattern` `match_count` times, and return the last match."""

        def find_matches() -> list[str]:
            output = self.output_path.read_text()
            if self.process.poll() is not None:
                raise VerificationError(
                    f"the server exited with {self.process.returncode}:\n{output[-3000:]}"
                )
            return re.findall(pattern, output)[match_count - 1 :]

        return wait_until(find_matches, f"the output {pattern!r}")[-1]

    def read_console_url(self) -> str:
        return self.wait_for_output(r"Console: (\S+)/\s")


@dataclass(frozen=True)
class Project:
    root: Path
    environment: Mapping[str, str]

    def run_python(self, *arguments: str) -> str:
        """Return the standard output. Raises `VerificationError` unless the exit code is 0."""
        process = subprocess.run(
            [sys.executable, *arguments],
            cwd=self.root,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        if process.returncode:
            raise VerificationError(f"{arguments} failed:\n{(process.stdout + process.stderr)[-3000:]}")
        return process.stdout

    def run_hookwell(self, *arguments: str) -> str:
        return self.run_python(*_HOOKWELL_ARGUMENTS, *arguments)

    @contextmanager
    def start_hookwell(self, *arguments: str) -> Iterator[Server]:
        """Run a command that serves until it is stopped."""
        with (
            NamedTemporaryFile() as output_file,
            subprocess.Popen(
                [sys.executable, "-u", *_HOOKWELL_ARGUMENTS, *arguments],
                cwd=self.root,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output_file,
                stderr=output_file,
            ) as process,
        ):
            try:
                yield Server(process, Path(output_file.name))
            finally:
                process.terminate()


@contextmanager
def create_project(
    toml: str = STRIPE_SOURCE, files: Mapping[str, str] = {}, variables: Mapping[str, str] = {}
) -> Iterator[Project]:
    """Yield a project with `toml` in its `hookwell.toml`, whose commands also get `variables`."""
    with TemporaryDirectory() as directory:
        all_files = {"hookwell.toml": f'handlers = "hooks.py"\n{toml}', "hooks.py": HANDLERS, **files}
        for name, text in all_files.items():
            Path(directory, name).write_text(text)
        environment = build_isolated_environment(os.environ) | {"PYTHONDONTWRITEBYTECODE": "", **variables}
        yield Project(Path(directory), environment)


def time_calls(function: Callable[[], object], call_count: int = 1) -> Timing:
    """Return the median times of `call_count` calls of `function`."""
    timings = [_time_call(function) for _ in range(call_count)]
    return Timing(
        median(timing.wall_seconds for timing in timings), median(timing.cpu_seconds for timing in timings)
    )


def _time_call(function: Callable[[], object]) -> Timing:
    def read_times() -> Sequence[float]:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), usage.ru_utime + usage.ru_stime

    start_times = read_times()
    function()
    return Timing(*(end - start for start, end in zip(start_times, read_times(), strict=True)))


def fetch_page(url: str) -> None:
    # The URLs are plain HTTP, and loading the CA certificates would take longer than most pages.
    httpx.get(url, timeout=TIMEOUT_SECONDS, trust_env=False, verify=False).raise_for_status()


def wait_until[T](condition: Callable[[], T | None], description: str) -> T:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise VerificationError(f"timed out after {TIMEOUT_SECONDS} s waiting for {description}")
        time.sleep(POLL_INTERVAL_SECONDS)
    return result
