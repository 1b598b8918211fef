"""The `hookwell` entry point. It imports only what the command needs, and for `--help` not even cyclopts."""

import os
import signal
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from hookwell_cli.commands import COMMAND_SUMMARIES

if TYPE_CHECKING:
    from cyclopts import App

_DESCRIPTION = "Receive webhooks in your own AWS account: verified, stored once, handled until they succeed."
_OPTION_SUMMARIES = {
    "-h, --help": "Show this help, or after a command, its own.",
    "--version": "Show the installed version.",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` (default: the process's arguments), and return its exit code."""
    try:
        exit_code = _run_command(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()  # raise BrokenPipeError here, not at interpreter exit
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        from hookwell_cli.errors import describe_expected_error
        from hookwell_cli.output.terminal import print_error

        if (message := describe_expected_error(error)) is None:
            raise
        print_error(message)
        return 1
    return exit_code


def create_app(*, use_summaries: bool = False) -> App:
    """Return the cyclopts application, with every command registered lazily.

    With `use_summaries`, it can list the commands without importing them. cyclopts then also shows each
    summary in place of the command's docstring, so leave it off for a command's own help.
    """
    from cyclopts import App, Parameter

    from hookwell_cli.output.terminal import PipeAwareConsole

    app = App(
        name="hookwell",
        help=_DESCRIPTION,
        help_format="plaintext",  # Markdown would drop <source> as a tag
        default_parameter=Parameter(negative=()),
        suppress_keyboard_interrupt=False,
        result_action="return_int_as_exit_code_else_zero",
        console=PipeAwareConsole(),
        version=_get_version,
    )
    for name, summary in COMMAND_SUMMARIES.items():
        app.command(
            f"hookwell_cli.commands.{name}:command", name=name, help=summary if use_summaries else None
        )
    return app


def _run_command(arguments: Sequence[str]) -> int:
    if list(arguments) in ([], ["--help"], ["-h"]):
        print(_format_help())
        return 0
    return int(create_app(use_summaries=arguments[0] not in COMMAND_SUMMARIES)(arguments))


def _format_help() -> str:
    sections = ["Usage: hookwell COMMAND", _DESCRIPTION]
    for heading, summaries in (("Commands:", COMMAND_SUMMARIES), ("Options:", _OPTION_SUMMARIES)):
        sections.append("\n".join([heading, *(f"  {name:<10}  {text}" for name, text in summaries.items())]))
    return "\n\n".join(sections)


def _get_version() -> str:
    from importlib.metadata import version

    return version("hookwell")
