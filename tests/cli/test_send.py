import hashlib
import json
from functools import cache
from random import Random
from types import SimpleNamespace

import pytest

from hookwell.config import load_config
from hookwell.ingest.gateway import MAX_BODY_BYTES
from hookwell.providers import list_provider_names
from hookwell_cli import target
from hookwell_cli.main import main
from hookwell_cli.scaffold import example
from tests.cli.dev_server import run_dev, wait_until, write_project
from tests.providers.sender import REQUIRED_OPTIONS

SETTINGS = "".join(
    f'[sources.{name}]\nprovider = "{name}"\n'
    + "".join(f"{key} = {json.dumps(value)}\n" for key, value in REQUIRED_OPTIONS.get(name, {}).items())
    for name in list_provider_names()
)
SETTINGS += '[sources.office]\nprovider = "stripe"\nallow = "192.0.2.0/24"\n[stages.staging]\n'
HANDLERS = f"""
for source in {[*list_provider_names(), "office"]}:
    app.on(source, "*", name=source)(lambda event: record_event(event, data=event.data))
"""

load_cached_config = cache(load_config)
"""Validating a source of every provider takes far longer than sending an event."""


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    root = tmp_path_factory.mktemp("send")
    write_project(root, SETTINGS, HANDLERS, "HOOKWELL_SECRET_STRIPE=whsec_a\nHOOKWELL_SECRET_PAYPAL=WH1")
    with run_dev(root) as dev:
        yield dev


@pytest.fixture
def send(dev, monkeypatch, capsys):
    monkeypatch.chdir(dev.root)
    monkeypatch.setattr("hookwell_cli.commands.send.load_config", load_cached_config)

    def run_send(*arguments):
        exit_code = main(["send", *map(str, arguments)])
        return exit_code, "".join(capsys.readouterr())

    return run_send


@pytest.fixture(scope="module")
def settings(dev):
    return load_cached_config(dev.root / "hookwell.toml", None).to_settings()


@pytest.mark.parametrize("source", [*list_provider_names(), "office"])
def test_every_providers_sample_reaches_a_handler(dev, send, source, settings, monkeypatch):
    monkeypatch.setattr("hookwell.config.model.Config.to_settings", lambda _: settings)
    type = send(source)[1].splitlines()[0]

    exit_code, output = send(source, type)

    assert exit_code == 0, output
    wait_until(
        lambda: any(
            f"{source}  {event['type']}  "
            f"{'(random id)' if event['id'].startswith('random:') else event['id']}" in output
            for event in dev.read_handled_events()
        )
    )


def test_sample_takes_an_id_and_data(dev, send):
    send("stripe", "invoice.paid", "--id", "evt_mine", "--data", '{"amount_paid": 7}')

    assert dev.wait_for_handled_event("evt_mine")["data"]["data"]["object"]["amount_paid"] == 7


def test_copies_are_duplicates(dev, send):
    assert send("github", "push", "--id", "twice", "--copies", 2)[0] == 0

    assert "200 duplicate  github  push  twice" in dev.output


def test_file_is_sent_byte_for_byte(dev, send, tmp_path):
    body = '\ufeff{ "action" : "opened",\r\n "title": "🧾" }\r\n'.encode()
    (file := tmp_path / "an issue").write_bytes(body)

    send("github", file, "--type", "issues", "--id", "from-a-file")

    handled_event = dev.wait_for_handled_event("from-a-file")
    assert (handled_event["type"], handled_event["sha256"]) == (
        "issues.opened",
        hashlib.sha256(body).hexdigest(),
    )
    assert "--type overrides it" in send("github", file)[1]


def test_file_that_is_not_json_is_sent_with_a_warning(dev, send, tmp_path):
    (file := tmp_path / "body.json").write_text('{"id": "evt_1",}')

    assert "trailing comma" in send("stripe", file)[1]
    dev.wait_for_output("sent to the DLQ")


def test_body_stored_in_s3_reaches_the_handler_unchanged(dev, send, tmp_path):
    body = json.dumps(
        {"id": "evt_large", "type": "a", "noise": Random(0).randbytes(2_000_000).hex()}
    ).encode()
    (file := tmp_path / "body.json").write_bytes(body)

    send("stripe", file)

    assert dev.wait_for_handled_event("evt_large")["sha256"] == hashlib.sha256(body).hexdigest()


def test_saved_lambda_event_is_sent_as_the_request_in_it(dev, send):
    assert send("stripe", example.ROOT / "events/stripe-invoice-paid.json")[0] == 0

    assert dev.wait_for_handled_event("evt_SampleInvoicePaid0001")["type"] == "invoice.paid"


def test_url_option_signs_with_the_secret_in_the_environment(dev, send, monkeypatch):
    arguments = ("stripe", "invoice.paid", "--url", f"{dev.state.url}/webhooks/stripe")
    assert send(*arguments)[0] == 0

    monkeypatch.setenv("HOOKWELL_SECRET_STRIPE", "whsec_wrong")
    exit_code, output = send(*arguments)
    assert (exit_code, output[:3]) == (1, "401")


def test_sending_to_a_stack_requires_confirmation(dev, send, monkeypatch):
    runtime = SimpleNamespace(aws=dev.state.create_clients(), resources=dev.state.resources)
    monkeypatch.setattr(target, "connect", lambda _: SimpleNamespace(runtime=runtime))
    arguments = ("stripe", "invoice.paid", "--id", "evt_staged", "--stage", "staging")

    assert "nothing was sent to staging" in send(*arguments)[1]
    assert "evt_staged" not in dev.output
    assert send(*arguments, "--yes")[0] == 0
    assert dev.wait_for_handled_event("evt_staged")


@pytest.mark.parametrize(
    ("arguments", "content", "cause"),
    [
        (["strpe", "invoice.paid"], b"", "did you mean 'stripe'"),
        (["stripe", "missing.json"], b"", "missing.json: No such file"),
        (["stripe", "invoice.paid", "--data", "[1]"], b"", "must be a JSON object"),
        (["stripe", "invoice.paid", "--header", "X"], b"", "Name: value"),
        (["stripe", "invoice.paid", "--header", "X: a\nb"], b"", "HTTP does not allow"),
        (["stripe", "body.json", "--id", "evt_1"], b"{}", "has the id in the body"),
        (["stripe", "body.json"], "{}".encode("utf-16"), "save it as UTF-8"),
        pytest.param(["stripe", "body.json"], bytes(MAX_BODY_BYTES + 1), "over the limit", id="large"),
        (["adyen", "body.json"], b"{}", "unexpected structure"),
    ],
)
def test_invalid_argument_is_explained(dev, send, arguments, content, cause):
    (dev.root / "body.json").write_bytes(content)

    exit_code, output = send(*arguments)

    assert (exit_code, cause in output) == (1, True), output


def test_missing_dev_server_is_explained(send, tmp_path, monkeypatch):
    write_project(tmp_path, SETTINGS, "")
    monkeypatch.chdir(tmp_path)

    assert "`hookwell dev` is not running" in send("stripe", "invoice.paid")[1]


def test_export_is_sent_with_its_type_and_headers(dev, send, tmp_path, capsys):
    send("github", "pull_request", "--id", "exported")
    original_event = dev.wait_for_handled_event("exported")
    assert main(["events", "export", "exported", "--local"]) == 0
    (file := tmp_path / "event.json").write_text(capsys.readouterr().out)

    assert "200 duplicate" in send("github", file)[1]
    assert "200 new" in send("github", file, "--id", "copy")[1]
    assert dev.wait_for_handled_event("copy") == original_event | {"id": "copy"}
    assert "is an event of 'github', not of 'stripe'" in send("stripe", file)[1]
    assert "goes only to `hookwell dev`" in send("github", file, "--stage", "staging")[1]


def test_output_counts_the_other_events_of_a_batch(dev, send, tmp_path):
    events = [{"event": "open", "sg_event_id": f"batch-{index}"} for index in range(3)]
    (file := tmp_path / "batch.json").write_text(json.dumps(events))

    assert "sendgrid  open  batch-0  and 2 more" in send("sendgrid", file)[1]
