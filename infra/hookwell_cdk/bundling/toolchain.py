"""The programs that build a bundle: uv, and the Python that Lambda runs."""

import platform
import subprocess
import sys
import sysconfig
from pathlib import Path

from uv import find_uv_bin

from hookwell_cdk.bundling.cache import Cache

PYTHON_VERSION = "3.14"
PLATFORMS = {"arm64": "aarch64-manylinux_2_34", "x86_64": "x86_64-manylinux_2_34"}  # Amazon Linux 2023
_LAMBDA_GLIBC_VERSION = (2, 34)


class BundleError(Exception):
    """A function cannot be bundled. The message is meant for the user who is deploying."""


def can_load_lambda_extensions(architecture: str) -> bool:
    """Whether this interpreter can import native extension modules that were built for Lambda."""
    machine = PLATFORMS[architecture].partition("-")[0]
    if sysconfig.get_config_var("SOABI") != f"cpython-{PYTHON_VERSION.replace('.', '')}-{machine}-linux-gnu":
        return False
    library, version = platform.libc_ver()
    return library == "glibc" and tuple(map(int, version.split(".")[:2])) >= _LAMBDA_GLIBC_VERSION


def run_uv(*arguments: str | Path, cwd: Path, purpose: str) -> str:
    """Run uv and return its stdout. On failure, raise `BundleError` with "cannot `purpose`" and stderr."""
    process = subprocess.run([find_uv_bin(), *arguments], cwd=cwd, capture_output=True, encoding="utf-8")
    if process.returncode:
        raise BundleError(f"cannot {purpose}:\n{process.stderr.strip()}")
    return process.stdout


def compile_bytecode(directory: Path, cache: Cache | None = None) -> None:
    """Compile `directory` to unchecked hash-based bytecode. `cache` keeps each module's for later builds.

    Lambda cannot cache bytecode, and CDK's zip resets the mtimes that validate timestamp-based bytecode.
    """
    arguments = (
        (directory, cache.get_or_build_directory("bytecode", PYTHON_VERSION, lambda _: None))
        if cache
        else (directory,)
    )
    python = sys.executable if sys.version.startswith(f"{PYTHON_VERSION}.") else PYTHON_VERSION
    command = (
        "run",
        "--no-project",
        "--python",
        python,
        "python",
        "-I",
        Path(__file__).with_name("compiler.py"),
    )
    run_uv(*command, *arguments, cwd=directory.parent, purpose=f"compile for Python {PYTHON_VERSION}")
