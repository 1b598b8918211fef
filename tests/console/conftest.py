import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from starlette.testclient import TestClient

from hookwell import App
from hookwell.local.table_dump import dump_event_items, parse_records
from hookwell.observability.telemetry import Telemetry
from hookwell.operations import Operations
from hookwell_cli.console import overview
from hookwell_cli.console.app import create_app
from hookwell_cli.target import Target
from tests.console.server import ORIGIN, run_server
from tests.operations.conftest import partly_failed  # noqa: F401 - a fixture
from tests.support import make_config


class ShippingHandlers:
    """Two handlers. `send_shipment` raises `ConnectionError(error)` while `error` is set."""

    def __init__(self):
        self.app, self.error, self.billed_ids, self.shipped_ids = App(), None, [], []

        @self.app.on("stripe", "invoice.*", "*<*")
        def send_invoice(event):
            self.billed_ids.append(event.id)

        @self.app.on("stripe", "invoice.*", "*<*", retry_delays=[])
        def send_shipment(event):
            if self.error:
                raise ConnectionError(self.error)
            self.shipped_ids.append(event.id)


@pytest.fixture
def handlers():
    return ShippingHandlers()


@pytest.fixture
def log_file(tmp_path):
    return tmp_path / "dev.log"


@pytest.fixture
def config():
    return make_config()


@pytest.fixture
def pipeline(make_pipeline, handlers, config, log_file):
    """Its functions write their log to `log_file`, as they do under `hookwell dev`."""
    pipeline = make_pipeline(handlers.app, config)
    with log_file.open("w") as stream:
        write_log_line = Telemetry(pipeline.resources.name, stream)
        pipeline._reporter = lambda report: (pipeline.reports.append(report), write_log_line(report))
        pipeline.use(handlers.app)
        yield pipeline


@pytest.fixture
def deliver_event(pipeline, handlers):
    def deliver(event_id, *, error=None, type="invoice.paid", subject=None, **data):
        pipeline.clock.sleep(1)
        handlers.error = error
        delivery = pipeline.deliver(
            "stripe", type, id=event_id, data={"id": subject or f"in_{event_id}", **data}
        )
        handlers.error = None
        pipeline.clock.sleep(1)
        return delivery

    return deliver


@pytest.fixture
def operations(pipeline):
    return Operations(pipeline.runtime)


@pytest.fixture
def app(operations):
    return create_app(operations)


@pytest.fixture
def local_app(pipeline, log_file, monkeypatch):
    """The console of `hookwell dev`, with moto in this process."""
    monkeypatch.setattr(overview, "fetch_records", lambda _, table: parse_records(dump_event_items(table)))
    return create_app(Operations(pipeline.runtime, log_file=log_file), target=Target(local=True))


@pytest.fixture
def client(app):
    return create_client(app)


@pytest.fixture
def local_client(local_app):
    return create_client(local_app)


def create_client(app):
    """Sends what the operator's browser would, from one of the console's pages."""
    headers = {"origin": ORIGIN, "sec-fetch-site": "same-origin"}
    return TestClient(app, ORIGIN + app.path, headers=headers, client=("127.0.0.1", 50_000))


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium on PATH; apt install chromium")
    with sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def console_url(local_app):
    with run_server(local_app) as origin:
        yield origin + local_app.path


@pytest.fixture
def tab(browser, console_url):
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture
def page(tab, console_url):
    """Fails the test if a script throws, the policy blocks something, or another origin is requested."""
    browser_errors = []
    tab.on("pageerror", lambda error: browser_errors.append(error))
    tab.on("dialog", lambda dialog: (browser_errors.append(dialog.message), dialog.dismiss()))
    tab.on("console", lambda message: message.type == "error" and browser_errors.append(message.text))
    tab.on(
        "request", lambda request: request.url.startswith(console_url) or browser_errors.append(request.url)
    )
    tab.clock.install()
    yield tab
    assert browser_errors == []
