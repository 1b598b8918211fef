import os
import subprocess
import sys

import pytest

from hookwell import App
from hookwell.config import ConfigError, load_config

SOURCE = '[sources.stripe]\nprovider = "stripe"\n'
PROCESSOR = """[processor]
environment = { SHOP_TIER = "gold", SHOP_REGION = "eu", AWS_ENDPOINT_URL = "http://127.0.0.1:1" }
secrets = { SHOP_DATABASE_URL = "acme/db#url" }
"""


@pytest.fixture
def load_toml(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write_and_load(text):
        (tmp_path / "hooks.py").touch()
        (tmp_path / "hookwell.toml").write_text(f'handlers = "hooks.py"\n{text}\n{SOURCE}')
        return load_config(tmp_path / "hookwell.toml")

    return write_and_load


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ('processor.secrets.DB_URL = "postgresql://u:hunter2@db"', "secrets.DB_URL: write the name or ARN"),
        ('processor.secrets.DB_URL = "acme/db#"', "secrets.DB_URL: write the name or ARN"),
        ('processor.environment.DB-URL = "x"', "DB-URL: Lambda needs a name"),
        ('processor.environment.AWS_REGION = "x"', "AWS_REGION: Lambda or Hookwell sets"),
        ('processor.secrets.HOOKWELL_TABLE = "x"', "HOOKWELL_TABLE: Lambda or Hookwell sets"),
        ("processor.environment.PORT = 5432", "PORT: write a string"),
        ('processor = { environment.KEY = "x", secrets.KEY = "y" }', "KEY is in both"),
        ('lanes.bulk = { takes = "stripe", secrets.KEY = "y" }', "lanes.bulk.secrets: unknown key"),
    ],
)
def test_invalid_variable_is_rejected_without_its_value(load_toml, text, expected_message):
    with pytest.raises(ConfigError, match=expected_message) as raised:
        load_toml(text)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "reference", ["rds!db-1a#password", "arn:aws:secretsmanager:eu-west-1:123456789012:secret:acme/db-AbC123"]
)
def test_managed_secret_and_arn_are_accepted(load_toml, reference):
    assert load_toml(f'processor.secrets.KEY = "{reference}"').processor.secrets == {"KEY": reference}


def test_pipeline_sets_only_declared_variables_with_the_shell_first(
    load_toml, make_pipeline, tmp_path, monkeypatch
):
    monkeypatch.setenv("SHOP_REGION", "shell")
    (tmp_path / ".env").write_bytes(
        b"\xef\xbb\xbfSHOP_DATABASE_URL=file\r\nSHOP_REGION=file\r\nSHOP_OTHER=file\r\n"
    )
    make_pipeline(App(), load_toml(PROCESSOR))

    assert {name: value for name, value in os.environ.items() if name.startswith("SHOP_")} == {
        "SHOP_DATABASE_URL": "file",
        "SHOP_REGION": "shell",
        "SHOP_TIER": "gold",
    }
    assert "AWS_ENDPOINT_URL" not in os.environ


def test_secret_without_a_local_value_is_named(load_toml, make_pipeline):
    with pytest.raises(ConfigError, match=r"add to .*\.env: SHOP_DATABASE_URL=\.\.\.$"):
        make_pipeline(App(), load_toml(PROCESSOR))


def test_plugin_is_lazy_and_serves_handlers_that_a_test_module_imports(load_toml, tmp_path):
    load_toml(PROCESSOR)
    files = {
        ".env": "SHOP_DATABASE_URL=file\nSHOP_REGION=file",
        "conftest.py": """
import os, sys
assert not sys.modules.keys() & {"moto", "botocore", "pydantic", "dotenv", "hookwell.providers"}
os.environ.setdefault("SHOP_REGION", "conftest")
""",
        "hooks.py": """
import os, boto3, hookwell
app = hookwell.App()
VARIABLES = os.environ["SHOP_DATABASE_URL"], os.environ["SHOP_REGION"]
# If moto does not intercept it, the proxy keeps the request on loopback.
sqs = boto3.client("sqs", config=boto3.session.Config(proxies={"https": "http://127.0.0.1:1"}))
""",
        "test_hooks.py": """
import hooks
def test_client_reaches_moto_once(pipeline):
    assert hooks.VARIABLES == ("file", "conftest")
    url = hooks.sqs.create_queue(QueueName="orders")["QueueUrl"]
    hooks.sqs.send_message(QueueUrl=url, MessageBody="one")
    assert len(hooks.sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10)["Messages"]) == 1
""",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    process = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True
    )

    assert "1 passed" in process.stdout, process.stdout + process.stderr
