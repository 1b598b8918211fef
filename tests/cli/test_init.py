import json
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from hookwell.config import load_config
from hookwell_cli.commands import init
from hookwell_cli.main import main
from hookwell_cli.scaffold import example

ROOT = Path(__file__).parents[2]


def read_project_table(directory):
    return tomllib.loads((directory / "pyproject.toml").read_text())["project"]


def test_new_project_is_the_example(tmp_path):
    assert main(["init", str(directory := tmp_path / "new/My Shop")]) == 0

    for name in ("hookwell.toml", "functions/handlers/payments.py", "infra/app.py", "events/sqs-batch.json"):
        assert (directory / name).read_bytes() == (ROOT / name).read_bytes()
    assert read_project_table(directory)["name"] == "my-shop-webhooks"
    assert ".env" in (directory / ".gitignore").read_text().split()
    assert not list(directory.rglob("*.pyc"))


def test_existing_files_are_kept_and_missing_content_is_reported(tmp_path, capsys):
    existing_files = {"hookwell.toml": "# existing", ".gitignore": "/.venv\n", "pyproject.toml": "[project]"}
    for name, text in existing_files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "README.md").symlink_to(tmp_path / "elsewhere")

    assert main(["init", str(tmp_path)]) == 0

    assert {name: (tmp_path / name).read_text() for name in existing_files} == existing_files
    assert not (tmp_path / "elsewhere").exists()
    output = capsys.readouterr().out
    assert "add to it: .env .hookwell/ .pytest_cache/ __pycache__/" in output
    assert 'uv add "hookwell @ ' in output


@pytest.mark.parametrize(
    ("origin", "requirement"),
    [
        ({"url": "file:///a%20b/hookwell.whl", "archive_info": {}}, "hookwell @ file:///a%20b/hookwell.whl"),
        (
            {
                "url": "https://example.com/r",
                "vcs_info": {"vcs": "git", "commit_id": "c0"},
                "subdirectory": "h",
            },
            "hookwell @ git+https://example.com/r@c0#subdirectory=h",
        ),
        (None, "hookwell==1.2"),
    ],
)
def test_project_depends_on_the_installation_that_created_it(tmp_path, monkeypatch, origin, requirement):
    package = SimpleNamespace(version="1.2", read_text=lambda _: origin and json.dumps(origin))
    monkeypatch.setattr(init, "distribution", lambda _: package)

    main(["init", str(tmp_path)])

    assert read_project_table(tmp_path)["dependencies"] == [requirement]


def test_wheel_includes_every_path_of_the_example():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]

    assert wheel["force-include"] == {path: f"hookwell_cli/example/{path}" for path in example.INCLUDED_PATHS}


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(
            '\ufeff[project]\r\nname = "My-Shop"' if name == "pyproject.toml" else ""
        )


def list_files(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("existing_files", "expected_file", "expected_module"),
    [
        ([], "webhooks.py", "webhooks"),
        (["pyproject.toml", "src/my_shop/__init__.py"], "src/my_shop/webhooks.py", "my_shop.webhooks"),
        (
            ["pyproject.toml", "my_shop/__init__.py", "my_shop/webhooks.py"],
            "my_shop/webhook_handlers.py",
            "my_shop.webhook_handlers",
        ),
    ],
)
def test_bare_adds_only_the_configuration_and_an_empty_app(
    tmp_path, capsys, monkeypatch, existing_files, expected_file, expected_module
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    create_files(tmp_path, *existing_files)

    for _ in range(2):  # the second run adds nothing
        assert main(["init", "--bare", str(tmp_path)]) == 0
        assert list_files(tmp_path) == {*existing_files, "hookwell.toml", expected_file}
    assert load_config(tmp_path / "hookwell.toml").to_settings().handlers == expected_module
    output = capsys.readouterr().out
    assert '\n  WebhookReceiver(stack, "Webhooks", config=config)\n' in output
    assert 'default-groups = ["dev", "handlers"]' in output


@pytest.mark.parametrize(("options", "has_example"), [([], False), (["--no-bare"], True)])
def test_bare_is_the_default_in_a_project_with_tests(tmp_path, options, has_example):
    create_files(tmp_path, "pyproject.toml", "tests/test_orders.py")

    assert main(["init", *options, str(tmp_path)]) == 0
    assert (tmp_path / "tests/example").exists() == has_example
