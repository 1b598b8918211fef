"""Steps in the commands, the console, the archive and privacy requests."""

import json
from datetime import datetime

import pytest

from hookwell import App, Reject
from tests.console.conftest import app, client  # noqa: F401
from tests.lifecycle.storage import read_all_stored_text, read_archived_lines
from tests.operations.conftest import hookwell, operations, pipeline, project, stacks, toml  # noqa: F401
from tests.steps.effects import DAY, LARGE_TEXT, count_stored_data

# ruff: noqa: F811 - the tests' parameters are the imported fixtures

EMAIL = "zoe.quill@example.com"


class SteppedHandlers:
    """The address is only in the step results, not in the payload."""

    def __init__(self):
        self.app, self.calls, self.should_reject = App(), [], False

        @self.app.on("stripe", "invoice.paid", name="work")
        def handle_event(event):
            event.run_step("<b>customer", self.call_service, "customer", {"email": EMAIL})
            event.run_step("document", self.call_service, "document", f"{LARGE_TEXT} {EMAIL}")
            event.sleep("follow-up", DAY)
            if self.should_reject:
                raise Reject("no")
            event.run_step("last", self.call_service, "last", None)

    def call_service(self, name, result):
        self.calls.append(name)
        return result


@pytest.fixture
def shop():
    return SteppedHandlers()


@pytest.fixture
def sleeping_delivery(pipeline):
    return pipeline.deliver("stripe", "invoice.paid", id="evt_1")


def test_commands_show_a_sleeping_event_and_its_steps(pipeline, sleeping_delivery, hookwell):
    text = hookwell("events", "show", "evt_1").out
    details = json.loads(hookwell("events", "show", "evt_1", "--json").out)

    for expected in ("Wakes", "work: step <b>customer finished", EMAIL, "work: sleep follow-up until"):
        assert expected in text
    assert LARGE_TEXT not in text
    assert [(step["name"], step["result"]) for step in details["steps"]] == [
        ("<b>customer", {"email": EMAIL}),
        ("document", f"{LARGE_TEXT} {EMAIL}"),
        ("follow-up", None),
    ]
    assert details["steps"][2]["wake_at"] == details["next_attempt_at"]
    assert "evt_1" in hookwell("events", "list", "--status", "sleeping").out


def test_commands_show_when_a_throttled_event_starts(pipeline, hookwell):
    app = App()
    app.on("stripe", "invoice.paid", name="work", throttle="1/h")(repr)
    pipeline.use(app)
    for id in ("evt_1", "evt_2"):
        pipeline.deliver("stripe", "invoice.paid", id=id)

    details = json.loads(hookwell("events", "show", "evt_2", "--json").out)

    start_time = datetime.fromisoformat(details["next_attempt_at"]).timestamp()
    assert start_time - pipeline.clock.now() == pytest.approx(3600, abs=3)
    assert "Next attempt" in hookwell("events", "show", "evt_2").out


def test_sleep_names_an_invalid_duration(pipeline):
    app = App()
    app.on("stripe", "invoice.paid", name="work")(lambda event: event.sleep("follow-up", "3d"))
    pipeline.use(app)

    assert "duration='3d' is not a number of seconds" in pipeline.deliver("stripe", "invoice.paid").error


def test_sleeping_event_is_not_a_backlog(pipeline, sleeping_delivery, hookwell):
    pipeline.advance(DAY / 2)
    findings = map(json.loads, hookwell("doctor", "--json").out.splitlines())

    assert [finding["level"] for finding in findings if finding["check"] == "backlog"] == ["ok"]


@pytest.mark.parametrize("headers", [{}, {"x-refresh": "1"}])
def test_console_shows_steps_as_text(sleeping_delivery, client, headers):
    page = client.get("event?source=stripe&id=evt_1", headers=headers).text

    for expected in ("Wakes", "&lt;b&gt;customer", EMAIL, "follow-up"):
        assert expected in page
    assert "<b>customer" not in page


def test_archiving_moves_the_results_and_a_replay_resumes_from_them(
    pipeline, shop, sleeping_delivery, hookwell
):
    shop.should_reject = True
    pipeline.drain()
    pipeline.store.events.discard(sleeping_delivery.record)
    pipeline.archive()
    pipeline.functions.sweep()
    assert count_stored_data(pipeline) == (0, 0, 0)
    [line] = read_archived_lines(pipeline)
    assert (line["v"], line["attachments"][0]["value"]) == (2, '{"email":"zoe.quill@example.com"}')
    assert EMAIL in hookwell("events", "show", "evt_1").out

    shop.should_reject = False
    pipeline.replay(sleeping_delivery)
    pipeline.clock.sleep(3601)
    pipeline.functions.sweep()

    assert (shop.calls, count_stored_data(pipeline)) == (["customer", "document", "last"], (3, 0, 1))


def test_forced_replay_of_an_archived_event_reads_no_earlier_result(
    pipeline, shop, sleeping_delivery, hookwell
):
    pipeline.drain()
    pipeline.archive()
    result = hookwell("replay", "evt_1", "--force", "--handler", "work", "--yes")
    pipeline.process()

    assert "starts again from its first step" in " ".join((result.out + result.err).split())
    assert (shop.calls[3:], sleeping_delivery.status) == (["customer", "document"], "sleeping")


@pytest.mark.parametrize("is_archived", [False, True])
def test_results_are_exported_and_erased(pipeline, shop, sleeping_delivery, hookwell, is_archived):
    if is_archived:
        pipeline.drain()
        pipeline.archive()
    call_count = len(shop.calls)
    exported = json.loads(hookwell("privacy", "export", EMAIL).out)
    assert (exported["found_in"], exported["steps"][0]["result"]) == (["attachments"], {"email": EMAIL})

    assert hookwell("privacy", "erase", EMAIL, "--yes").code == 0

    assert "quill" not in read_all_stored_text(pipeline)
    pipeline.drain()
    assert len(shop.calls) == call_count


def test_results_that_a_forced_replay_dropped_are_erased_without_a_sweep(
    pipeline, sleeping_delivery, hookwell
):
    pipeline.store.events.replay(sleeping_delivery.record, ["work"])

    assert hookwell("privacy", "erase", EMAIL, "--yes").code == 0
    assert "quill" not in read_all_stored_text(pipeline)


@pytest.mark.parametrize("selection", [["evt_1"], ["--status", "sleeping"]])
def test_discard_cancels_a_sleep_and_replay_resumes_it(
    pipeline, sleeping_delivery, shop, hookwell, selection
):
    result = hookwell("events", "discard", *selection, "--yes")
    assert (result.code, "remaining steps do not run" in " ".join(result.out.split())) == (0, True)
    pipeline.advance(2 * DAY)
    assert (sleeping_delivery.status, shop.calls) == ("discarded", ["customer", "document"])

    pipeline.replay(sleeping_delivery)
    assert (sleeping_delivery.status, shop.calls) == ("completed", ["customer", "document", "last"])


def test_discard_by_other_filters_cancels_no_sleep(sleeping_delivery, hookwell):
    assert "No dead event matches" in hookwell("events", "discard", "--source", "stripe", "--yes").out
    assert sleeping_delivery.status == "sleeping"


def test_discard_skips_an_event_that_woke_after_its_plan(pipeline, sleeping_delivery, operations):
    plan = operations.planner.plan_discard([sleeping_delivery.record], include_sleeping=True)
    pipeline.drain()

    assert (operations.recovery.discard(plan).outdated_count, sleeping_delivery.status) == (1, "completed")


def test_cancelled_sleep_leaves_a_retrying_handler_to_finish(pipeline, shop, hookwell):
    shop.app.on("stripe", "invoice.paid", name="retry")(lambda event: 1 / (event.attempt - 1))
    delivery = pipeline.deliver("stripe", "invoice.paid", id="evt_1")
    hookwell("events", "discard", "evt_1", "--yes")
    pipeline.drain()

    assert {name: state.status for name, state in delivery.record.handlers.items()} == {
        "work": "discarded",
        "retry": "completed",
    }


def test_console_offers_to_cancel_a_sleep(sleeping_delivery, client):
    assert "Discard sleeping handlers" in client.get("event?source=stripe&id=evt_1").text
