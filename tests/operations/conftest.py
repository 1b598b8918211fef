import io
import sys
import tomllib
from types import SimpleNamespace

import pytest
from botocore.client import BaseClient

from hookwell import App, Reject, Retry
from hookwell.domain.clock import Clock
from hookwell.observability.telemetry import Telemetry
from hookwell.operations import Operations
from hookwell_cli import target
from tests.operations.shop import Shop
from tests.operations.terminal import TOML, FakeCloudFormation, run_command


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def toml():
    return TOML


@pytest.fixture
def pipeline(make_pipeline, shop, toml):
    return make_pipeline(shop.app, tomllib.loads(toml))


@pytest.fixture
def operations(pipeline):
    return Operations(pipeline.runtime)


@pytest.fixture
def pay(pipeline):
    def deliver(id, type="invoice.paid", **sample):
        pipeline.clock.sleep(1)
        return pipeline.deliver("stripe", type, id=id, **sample)

    return deliver


@pytest.fixture
def partly_failed(pipeline):
    """An event whose `pay_out` handler is dead, while `remind` waits for three days."""
    app = App()

    @app.on("stripe", "invoice.paid")
    def pay_out(event):
        raise Reject("the account is closed")

    @app.on("stripe", "invoice.paid")
    def remind(event):
        raise Retry(after=3 * 86_400)

    pipeline.use(app)
    return pipeline.deliver("stripe", "invoice.paid", id="evt_1")


@pytest.fixture
def project(pipeline, shop, toml, tmp_path, monkeypatch):
    (tmp_path / "hookwell.toml").write_text(toml)
    (tmp_path / "shop_handlers.py").touch()
    monkeypatch.setitem(sys.modules, "shop_handlers", SimpleNamespace(app=shop.app))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def stacks(pipeline, monkeypatch):
    cloudformation, make_api_call = FakeCloudFormation(pipeline.resources), BaseClient._make_api_call
    cloudformation.add("hookwell")

    def respond(client, name, request):
        if name == "DescribeStacks":
            return cloudformation.describe_stacks(client.meta.region_name, request["StackName"])
        return make_api_call(client, name, request)

    monkeypatch.setattr(BaseClient, "_make_api_call", respond)
    return cloudformation


@pytest.fixture
def hookwell(pipeline, project, stacks, capsys, monkeypatch):
    """A function that runs a command, with the pipeline's clock and shard count."""
    pipeline.aws.get_client("logs").create_log_group(logGroupName="/hookwell/hookwell/ingest")
    runtime = target.Runtime
    monkeypatch.setattr(
        target, "Runtime", lambda **options: runtime(**options, shards=pipeline.runtime.shards)
    )
    monkeypatch.setattr(Clock, "sleep", lambda _, seconds: pipeline.clock.sleep(seconds))
    return lambda *arguments, **stdin: run_command(capsys, arguments, **stdin)


@pytest.fixture
def log_line(request):
    """A function that returns the log line that ingest's telemetry writes for a report."""
    stream = io.StringIO()
    telemetry = Telemetry(request.node.nodeid, stream)

    def format_line(report):
        telemetry(report)
        return stream.getvalue().splitlines()[-1]

    return format_line
