"""The files and instructions of `hookwell init --bare`, for a repository that already has code."""

import re
import shlex
import tomllib
from pathlib import Path
from typing import NamedTuple

from hookwell_cli.arguments.text_files import read_text
from hookwell_cli.errors import CommandError

_MODULE_NAMES = ("webhooks", "webhook_handlers", "hookwell_handlers")

_CONFIG_TEMPLATE = """\
handlers = "{module}:app"

[sources.stripe]  # POST /webhooks/stripe
provider = "stripe"
"""

_APP_SOURCE = '''\
"""Webhook handlers. Register one with `@app.on("stripe", "invoice.paid")`."""

from hookwell import App

app = App()
'''

_INSTRUCTIONS_TEMPLATE = """\
Next:
  uv add {requirement}   # unless the project depends on it already
  uv add --group handlers {handler_requirements}
  Add "handlers" to default-groups in [tool.uv], such as default-groups = ["dev", "handlers"]
  Add .env and .hookwell/ to .gitignore
  uv run hookwell dev

To deploy, add this to a stack of your CDK app:

  from hookwell.config import find_config, load_config
  from hookwell_cdk import WebhookReceiver

  config = load_config(find_config(), stack.node.try_get_context("stage"), deployed=True)
  WebhookReceiver(stack, "Webhooks", config=config)"""


class BareProject(NamedTuple):
    files: dict[Path, str]
    instructions: str


def has_own_tests(directory: Path) -> bool:
    """Whether `directory` is a project without Hookwell, whose test run the example's tests would join."""
    return (
        (directory / "pyproject.toml").is_file()
        and not (directory / "hookwell.toml").exists()
        and any((directory / name).is_dir() for name in ("tests", "test"))
    )


def plan_bare_project(directory: Path, requirement: str) -> BareProject:
    """Return `hookwell.toml` and an empty app, which goes in the project's package if it has one."""
    project_name = _read_project_name(directory)
    package_name = re.sub(r"[-.]+", "_", project_name).lower()
    candidates = [Path("src", package_name), Path(package_name)] if package_name else []
    package = next((path for path in candidates if (directory / path / "__init__.py").is_file()), Path())
    # An existing module of that name is probably the endpoint that Hookwell replaces.
    name = next(
        (name for name in _MODULE_NAMES if not _contains_name(directory / package, name)), _MODULE_NAMES[-1]
    )
    files = {Path("hookwell.toml"): _CONFIG_TEMPLATE.format(module=f"{package.name}.{name}".lstrip("."))}
    if not (directory / "hookwell.toml").exists():  # or it already names the handlers
        files[package / f"{name}.py"] = _APP_SOURCE
    instructions = _INSTRUCTIONS_TEMPLATE.format(
        requirement=shlex.quote(requirement),
        handler_requirements=project_name if package.name else "NAME   # for each library of the handlers",
    )
    return BareProject(files, instructions)


def _contains_name(directory: Path, module_name: str) -> bool:
    return (directory / module_name).exists() or (directory / f"{module_name}.py").exists()


def _read_project_name(directory: Path) -> str:
    path = directory / "pyproject.toml"
    try:
        return (
            str(tomllib.loads(read_text(path)).get("project", {}).get("name", "")) if path.is_file() else ""
        )
    except tomllib.TOMLDecodeError as error:
        raise CommandError(f"{path.name}: {error}") from None
