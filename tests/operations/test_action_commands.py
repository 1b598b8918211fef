"""`replay` and `events discard` do what their plan said and nothing else, and report the true result."""

import re

import pytest

from hookwell import App
from hookwell.domain.record import Status
from hookwell.operations import catalog
from tests.operations.denial import deny_calls
from tests.operations.terminal import TOML


@pytest.fixture
def dead_events(shop, pay):
    """Two events whose `mail` handler is completed, and whose `bill` handler is dead but fixed."""
    shop.broken.add("bill")
    deliveries = [pay("evt_1"), pay("evt_2")]
    shop.broken.clear()
    shop.runs.clear()
    return deliveries


@pytest.mark.parametrize("status", [Status.DEAD, Status.DISCARDED])
def test_a_forced_replay_runs_only_the_named_handler(pipeline, shop, hookwell, dead_events, status):
    if status is Status.DISCARDED:
        hookwell("events", "discard", "evt_1", "--yes")

    result = hookwell("replay", "evt_1", "--force", "--handler", "mail", "--yes")
    pipeline.process()

    assert (shop.runs, dead_events[0].status) == ([("mail", "evt_1")], status)
    assert "Handlers that run: mail." in result.out


def test_forcing_two_handlers_runs_each_only_for_the_events_that_had_it(pipeline, shop, hookwell, pay):
    deliveries = [pay("evt_1"), pay("evt_2", "invoice.payment_failed")]
    shop.runs.clear()

    result = hookwell("replay", "--since", "1h", "--force", "--handler", "bill", "--handler", "mail", "--yes")
    pipeline.process()

    assert "Handlers that run: bill, mail (1 event)." in result.out
    assert sorted(shop.runs) == [("bill", "evt_1"), ("bill", "evt_2"), ("mail", "evt_1")]
    assert [delivery.status for delivery in deliveries] == [Status.COMPLETED, Status.COMPLETED]


def test_a_mistyped_handler_among_several_is_an_error(hookwell, pay):
    delivery = pay("evt_1")
    result = hookwell("replay", "evt_1", "--force", "--handler", "mail", "--handler", "bil", "--yes")

    assert "'bil'" in result.error
    assert delivery.status is Status.COMPLETED


def test_a_resumed_replay_leaves_an_event_that_was_discarded_since(pipeline, hookwell, dead_events):
    pipeline.clock.sleep(10)
    hookwell("events", "discard", "evt_1", "--yes")

    result = hookwell("replay", "evt_1", "evt_2", "--resume", "5s", "--yes")
    pipeline.process()

    assert [delivery.status for delivery in dead_events] == [Status.DISCARDED, Status.COMPLETED]
    assert "1 discarded after the replay began" in result.out


def test_a_failure_after_the_plan_is_not_discarded(pipeline, shop, hookwell, dead_events, monkeypatch):
    def fail_again(*_, **__):
        shop.broken.add("bill")
        pipeline.replay(dead_events[0])

    monkeypatch.setattr("hookwell_cli.commands.events.confirm", fail_again)
    result = hookwell("events", "discard", "--status", "dead")

    assert [delivery.status for delivery in dead_events] == [Status.DEAD, Status.DISCARDED]
    assert "Skipped: 1 changed" in result.out


@pytest.mark.parametrize(
    ("command", "expected"),
    [(["replay"], "Replayed 1 event."), (["events", "discard"], "Discarded 1 event.")],
)
@pytest.mark.parametrize("operation", ["ReceiveMessage", "DeleteMessageBatch"])
def test_a_denied_dlq_is_a_warning_beside_the_result(hookwell, dead_events, command, expected, operation):
    with deny_calls(operation):
        result = hookwell(*command, "evt_1", "--yes")

    assert (result.code, expected in result.out) == (0, True)
    assert f"AWS denied {operation}" in result.err


def test_a_replay_that_sqs_did_not_accept_is_a_warning(hookwell, dead_events):
    with deny_calls("SendMessageBatch"):
        result = hookwell("replay", "evt_1", "--yes")

    assert (result.code, "Replayed 1 event." in result.out) == (0, True)
    assert "1 event could not be enqueued" in result.err


@pytest.mark.parametrize(
    ("command", "expected"), [(["replay"], Status.COMPLETED), (["events", "discard"], Status.DISCARDED)]
)
def test_a_write_that_fails_midway_reports_what_was_done(pipeline, hookwell, dead_events, command, expected):
    with deny_calls("UpdateItem", containing="evt_2"):
        result = hookwell(*command, "--status", "dead", "--yes")
    pipeline.process()

    assert [delivery.status for delivery in dead_events] == [expected, Status.DEAD]
    assert "ed 1 event." in result.out
    assert "AWS denied UpdateItem" in result.error


@pytest.mark.parametrize("max_sorted_backlog", [0, 500])
def test_a_dead_handler_is_listed_while_its_sibling_waits(
    hookwell, partly_failed, monkeypatch, max_sorted_backlog
):
    monkeypatch.setattr(catalog, "MAX_SORTED_BACKLOG", max_sorted_backlog)
    [event] = hookwell("events", "list", "--status", "dead", "--json").objects

    assert (event["status"], event["dead_handlers"]) == ("retrying", ["pay_out"])
    assert "the account is closed" in event["error"]
    assert hookwell("events", "list", "--status", "retrying", "--json").objects == [event]
    assert hookwell("events", "list", "--status", "dead,retrying", "--json").objects == [event]
    assert "pay_out is dead" in hookwell("events", "list", "--status", "dead").out


def test_the_dlq_message_of_a_dead_handler_stays_until_it_is_discarded(
    pipeline, hookwell, operations, partly_failed
):
    pipeline.clock.sleep(1)
    assert operations.dead_letters.clear() == 0
    assert len(pipeline.dead_letters()) == 1

    assert "Discarded 1 event." in hookwell("events", "discard", "evt_1", "--yes").out
    assert (partly_failed.status, pipeline.dead_letters()) == (Status.RETRYING, [])


def test_show_names_the_command_that_runs_a_possibly_renamed_handler(pipeline, hookwell, dead_events):
    app = App()
    for name in ("bill", "send_mail"):
        app.on("stripe", "invoice.paid", name=name)(lambda event: None)
    pipeline.use(app)
    pipeline.replay(dead_events[0])

    [command] = re.findall(r"run: `hookwell (.+)`", hookwell("events", "show", "evt_1").out)

    assert command == "replay evt_1 --source stripe --force --handler send_mail"
    assert "Replayed 1 event" in hookwell(*command.split(), "--yes").out


def test_a_plan_does_not_list_a_missing_or_possibly_renamed_handler(pipeline, hookwell, dead_events):
    app = App()
    for name in ("invoice", "mail"):
        app.on("stripe", "invoice.paid", name=name)(lambda event: None)
    pipeline.use(app)
    pipeline.replay(dead_events[0])
    result = hookwell("replay", "evt_1", "--dry-run")

    assert "bill was missing at its last attempt" in result.err
    assert "invoice does not run unless it is forced" in result.err


def test_a_dead_event_of_a_removed_source_is_shown_and_discarded_but_not_replayed(
    project, hookwell, dead_events
):
    (project / "hookwell.toml").write_text(TOML.replace("sources.stripe", "sources.payments"))

    assert "evt_1" in hookwell("events", "show", "evt_1").out
    assert "not in hookwell.toml" in hookwell("replay", "evt_1", "--yes").error
    assert "Discarded 1 event." in hookwell("events", "discard", "evt_1", "--yes").out


@pytest.mark.parametrize("command", [["events", "show"], ["events", "show", "--json"], ["privacy", "export"]])
def test_every_digit_of_a_number_is_shown_as_sent(pipeline, hookwell, command):
    numbers = ["1.000000000000000001", "10.50", "1e400", "0.00000010"]
    pipeline.deliver(
        "stripe", body=f'{{"id": "evt_123456", "type": "x", "amounts": [{",".join(numbers)}]}}'.encode()
    )

    assert f"[{','.join(numbers)}]" in "".join(hookwell(*command, "evt_123456").out.split())
