"""The Overview reads `hookwell dev`'s events over HTTP, without a scan."""

from types import SimpleNamespace

from hookwell.config.model import Config
from hookwell.domain.record import Status
from hookwell.local.clients import create_local_clients
from hookwell.local.deployment import LocalDeployment
from hookwell.local.moto_server import run_moto_server
from hookwell.operations import Operations
from hookwell_cli.console.app import create_app
from tests.console.conftest import create_client
from tests.console.forms import get_text
from tests.operations.shop import store_many
from tests.support import make_config


def test_every_event_is_counted_without_reading_the_events_through_dynamodb(tmp_path, log_file):
    log_file.touch()
    settings = Config.model_validate({"root": tmp_path, **make_config()}).to_settings()
    with run_moto_server() as server:
        deployment = LocalDeployment(settings, aws=create_local_clients(server.endpoint))
        deployment.provision(name="overview", url="http://127.0.0.1")
        runtime, calls = deployment.get_runtime("console"), []
        target = SimpleNamespace(aws=runtime.aws, runtime=runtime, resources=runtime.resources)
        for status, count in ((Status.DEAD, 24), (Status.RETRYING, 5), (Status.COMPLETED, 272)):
            store_many(target, [runtime.clock.now()] * count, status=status, prefix=status)
        runtime.aws.dynamodb.meta.events.register("before-call", lambda model, **_: calls.append(model.name))
        text = get_text(create_client(create_app(Operations(runtime, log_file=log_file))).get(""))

    assert all(part in text for part in ("Received 301 ", "Backlog 5 ", "Dead 24 ", "completed 272 "))
    assert calls == ["Query", "GetItem"]  # the spool, and the pauses
