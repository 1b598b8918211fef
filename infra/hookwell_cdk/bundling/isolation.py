"""Initializes a bundle in a subprocess that cannot import the host's installed packages."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hookwell.aws.cold_start import FUNCTION_NAME_VARIABLE
from hookwell.config.model import Config
from hookwell.config.resources import Resources
from hookwell_cdk.bundling.bundle import Bundle
from hookwell_cdk.bundling.cache import Cache
from hookwell_cdk.bundling.toolchain import can_load_lambda_extensions

PLACEHOLDER = "known-after-deployment"
PLACEHOLDER_RESOURCES = Resources(
    name=PLACEHOLDER,
    table=PLACEHOLDER,
    queue_url=PLACEHOLDER,
    dlq_url=PLACEHOLDER,
    bucket=PLACEHOLDER,
    secret_prefix=PLACEHOLDER,
    url=PLACEHOLDER,
)
TIMEOUT_SECONDS = 120
_PROBE_PATH = Path(__file__).with_name("probe.py")


class LoadFailure(NamedTuple):
    message: str
    exit_status: int | None = None
    """The probe's: see `probe.ExitStatus`."""


def find_load_error(bundle: Bundle, config: Config, environment: Mapping[str, str]) -> str | None:
    """Return why `bundle` fails to initialize with the variables in `environment`, or None if it succeeds."""
    failure = find_load_failure(bundle, config, environment)
    return failure.message if failure else None


def find_load_failure(
    bundle: Bundle, config: Config, environment: Mapping[str, str], layer_directories: Sequence[Path] = ()
) -> LoadFailure | None:
    """Like `find_load_error`. Modules that the bundle lacks are imported from `layer_directories`."""
    search_path = [bundle.path, *layer_directories]
    if not can_load_lambda_extensions(config.architecture) and any(bundle.path.rglob("*.so")):
        # The same requirements, installed for this host, shadow the bundle's libraries.
        search_path.insert(0, bundle.libraries.install(config, Cache(config.root), for_host=True).path)
    variables = {**PLACEHOLDER_RESOURCES.to_environment(), **environment}
    variables.pop(FUNCTION_NAME_VARIABLE, None)  # CodeBuild can run in Lambda, but a check makes no AWS call
    try:
        process = subprocess.run(
            [sys.executable, "-I", "-S", "-B", "-X", "utf8", _PROBE_PATH, bundle.handler, *search_path],
            cwd=bundle.path,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return LoadFailure(f"importing {bundle.handler} did not finish within {TIMEOUT_SECONDS} s")
    if not process.returncode:
        return None
    error = process.stderr.strip().replace(f"{bundle.path}/", "") or f"exit status {process.returncode}"
    if bundle.remedy and "ModuleNotFoundError" in error:
        error += (
            "\nA module of the project is bundled only if an import statement names it. "
            f"For a library, {bundle.remedy}."
        )
    return LoadFailure(error, process.returncode)
