import re
import subprocess
import sys
from dataclasses import replace
from pkgutil import iter_modules

import pytest
from botocore import exceptions as aws

from hookwell.api.app import AppError
from hookwell.config import ConfigError
from hookwell.config.resources import Resources
from hookwell.domain.errors import OperationError
from hookwell_cli import commands
from hookwell_cli import main as entry_point
from hookwell_cli.dev_server.state import DevState
from hookwell_cli.errors import CommandError
from hookwell_cli.output.terminal import escape_terminal_text, stdout_console


def make_client_error(code, message="no"):
    return aws.ClientError({"Error": {"Code": code, "Message": message}}, "GetItem")


@pytest.fixture
def fail_with(monkeypatch):
    def run(error):
        def raise_error(_):
            raise error

        monkeypatch.setattr(entry_point, "_run_command", raise_error)
        return entry_point.main([])

    return run


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (CommandError("no [such] event"), "no [such] event"),
        (ConfigError("unknown key"), "unknown key"),
        (AppError("two handlers"), "two handlers"),
        (aws.NoCredentialsError(), "no AWS credentials"),
        (aws.NoRegionError(), "no AWS region"),
        (aws.ProfileNotFound(profile="work"), "(work) could not be found"),
        (aws.EndpointConnectionError(endpoint_url="http://127.0.0.1:1"), "cannot be reached"),
        (
            make_client_error("AccessDeniedException", "not allowed\nto read"),
            "denied GetItem: not allowed to read",
        ),
        (make_client_error("ExpiredToken"), "sign in again"),
        (FileNotFoundError(2, "No such file", "a.json"), "a.json: No such file"),
    ],
)
def test_failure_is_one_line_that_names_the_cause(fail_with, capsys, error, cause):
    assert fail_with(error) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


def test_mistyped_command_lists_the_commands(capsys):
    with pytest.raises(SystemExit) as exit_info:
        entry_point.main(["sned"])

    assert exit_info.value.code != 0
    assert "doctor" in capsys.readouterr().err


def test_unexpected_error_keeps_its_traceback(fail_with):
    with pytest.raises(KeyError):
        fail_with(KeyError("a"))


def test_ctrl_c_exits_without_output(fail_with, capsys):
    assert fail_with(KeyboardInterrupt()) == 130
    assert capsys.readouterr() == ("", "")


def test_closed_pipe_exits_without_output():
    command = [sys.executable, "-m", "hookwell_cli", "--help"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_help_imports_no_command_and_no_sdk():
    script = "import sys; from hookwell_cli.main import main; main(['--help']); print(*sys.modules)"
    loaded_modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not [
        name
        for name in loaded_modules
        if name.startswith(("botocore", "cyclopts", "rich", "hookwell_cli.commands."))
    ]


def test_providers_list_imports_no_sdk():
    script = (
        "import sys; from hookwell_cli.main import main; main(['providers', 'list']); print(*sys.modules)"
    )
    assert "botocore" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_help_lists_every_command_module(capsys):
    assert entry_point.main(["--help"]) == 0
    listed_names = re.findall(r"^\W+ ([a-z]+)  ", capsys.readouterr().out, re.MULTILINE)
    assert listed_names == [module.name for module in iter_modules(commands.__path__)]


def test_a_commands_help_has_its_whole_docstring(capsys):
    assert entry_point.main(["load", "--help"]) == 0
    assert "It stops early" in capsys.readouterr().out


def test_a_commands_help_imports_none_of_the_slow_libraries():
    names = [module.name for module in iter_modules(commands.__path__)]
    script = (
        "import sys; from hookwell_cli.main import main\n"
        f"assert not any(main([name, '--help']) for name in {names})\n"
        "print(*sys.modules)"
    )
    loaded_modules = set(
        subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1].split()
    )
    assert "hookwell_cli.commands.dev" in loaded_modules
    assert not loaded_modules & {"cryptography", "jinja2", "moto", "pydantic", "starlette", "uvicorn"}


def test_senders_text_is_neither_markup_nor_control(capsys):
    stdout_console.print(escape_terminal_text("[red]é\x1b[2J\r\n\u202e\x9b\ud800:smile:"))
    assert capsys.readouterr().out == "[red]é\\x1b[2J\\r\\n\\u202e\\x9b\\ud800:smile:\n"


@pytest.fixture
def state(tmp_path):
    names = ("name", "table", "queue_url", "dlq_url", "bucket", "secret_prefix", "url")
    resources = Resources(**dict.fromkeys(names, "x"))
    return DevState(endpoint="http://127.0.0.1:1", resources=resources, url="u", log=tmp_path / "log")


def test_state_is_found_only_while_its_server_is_running(state, tmp_path):
    file = tmp_path / ".hookwell/dev.json"
    with state.publish(tmp_path):
        with pytest.raises(OperationError, match="already"), replace(state, url="v").publish(tmp_path):
            pass
        assert DevState.find_running(tmp_path) == state
        assert file.stat().st_mode & 0o777 == 0o600
        stale_state = file.read_text()
    file.write_text(stale_state)

    with pytest.raises(OperationError, match="`hookwell dev` is not running"):
        DevState.find_running(tmp_path)


def test_local_clients_ignore_the_real_account(state, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "production")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "real")
    monkeypatch.setenv("AWS_ENDPOINT_URL_DYNAMODB", "http://127.0.0.1:2")
    local = state.create_clients()

    assert local.dynamodb.meta.endpoint_url == state.endpoint
    assert local.session.get_credentials().access_key == "testing"
