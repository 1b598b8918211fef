"""A script that initializes a function as Lambda would. It exits with an `ExitStatus`, and prints any error.

Usage, from the bundle's directory: python -I -S probe.py HANDLER SEARCH_PATH...
"""

import errno
import os
import sys
import traceback
from enum import IntEnum
from importlib import import_module
from pathlib import Path
from typing import Any

_SECRET_MARKER = "hookwell-secret"
SECRET_PLACEHOLDER = f"sqlite:////dev/null/{_SECRET_MARKER}"
"""Replaces each secret. `create_engine` accepts it, but it names no host and no file that can exist."""


class ExitStatus(IntEnum):
    SUCCESS = 0
    FAILURE = 1
    MODULE_NOT_FOUND = 71
    PLACEHOLDER_REJECTED = 72


def deny_writes(directory: Path) -> None:
    """Lambda's /var/task is read-only, and a file created in the cached bundle would be deployed with it."""

    def check_event(event: str, arguments: tuple[Any, ...]) -> None:
        is_write = event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
        if is_write and not isinstance(arguments[0], int):  # an int is a descriptor that is already open
            path = os.fsdecode(arguments[0])
            if Path(path).resolve().is_relative_to(directory):
                raise OSError(errno.EROFS, os.strerror(errno.EROFS), path)

    sys.addaudithook(check_event)


def construct_providers() -> None:
    """Ingest tolerates a provider that fails to load, so importing its entry point does not reveal one."""
    from hookwell.config.settings import Settings

    for source in Settings.load_bundled().sources.values():
        try:
            source.load_provider()
        except Exception:
            print(f"source {source.name!r} cannot load its provider {source.provider!r}", file=sys.stderr)
            raise


def contains_secret_placeholder(error: BaseException) -> bool:
    """Whether the message of `error` or a local variable in its traceback contains `SECRET_PLACEHOLDER`."""
    values: list[object] = [str(error)]
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_locals is not frame.f_globals:
            values += frame.f_locals.values()
    for value in list(values):
        if isinstance(value, dict) and "__name__" not in value:  # importlib's frames contain module globals
            values += value.values()
        elif isinstance(value, list | tuple):
            values += value
    is_involved = any(isinstance(value, str | bytes) and _SECRET_MARKER in repr(value) for value in values)
    return is_involved or bool(error.__cause__ and contains_secret_placeholder(error.__cause__))


def initialize_function(handler: str) -> int:
    module_name, _, attribute = handler.rpartition(".")
    try:
        if module_name == "hookwell.ingest.entry":
            construct_providers()
        getattr(import_module(module_name), attribute)
    except Exception as error:
        app_module = sys.modules.get("hookwell.api.app")  # only the processor has it
        is_app_error = app_module and isinstance(error, app_module.AppError)
        print(error if is_app_error else traceback.format_exc(), file=sys.stderr)
        if isinstance(error, ModuleNotFoundError):
            return ExitStatus.MODULE_NOT_FOUND
        if not (is_app_error or isinstance(error, ImportError | NameError)) and contains_secret_placeholder(
            error
        ):
            return ExitStatus.PLACEHOLDER_REJECTED
        return ExitStatus.FAILURE
    return ExitStatus.SUCCESS


if __name__ == "__main__":
    sys.path[:0] = sys.argv[2:]
    deny_writes(Path.cwd())
    exit_status = initialize_function(sys.argv[1])
    sys.stderr.flush()
    os._exit(exit_status)  # sys.exit would wait for threads that the user's modules started
