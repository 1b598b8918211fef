import re

import pytest

from hookwell.domain.clock import Clock
from hookwell.domain.record import Status
from hookwell.ingest.event_parser import parse_events
from hookwell.operations import Filter
from hookwell.operations.tail import Tail
from hookwell.providers import Secret


def test_a_dead_event_is_found_by_order_number_and_replayed(pipeline, shop, hookwell, pay):
    shop.broken.add("mail")
    delivery = pay("evt_paid", data={"metadata": {"order": "A-1042"}})
    pay("evt_other")

    assert "use --search" in hookwell("events", "list", "--subject", "A-1042").err
    matches = hookwell("events", "list", "--search", "a-1042", "--json")
    [event] = matches.objects
    assert {"source": "stripe", "id": "evt_paid", "status": "dead", "attempts": 1}.items() <= event.items()
    assert "scans every event" in matches.err

    output = hookwell("events", "show", "evt_paid").out
    assert '"order": "A-1042"' in output
    assert re.search(r"mail, attempt 1: \w+( in \d+ ms)? +pending -> dead\n +.*mail is broken", output)

    shop.broken.clear()
    assert "Replayed 1 event." in hookwell("replay", "evt_paid", typed="y\n").out
    pipeline.process()
    assert delivery.status is Status.COMPLETED
    assert [dlq_message.key.id for dlq_message in pipeline.dead_letters()] == ["evt_other"]


def test_lists_are_paged_and_name_the_stack_apart_from_the_json(hookwell, pay):
    for index in range(3):
        pay(f"evt_{index}")
    first = hookwell("events", "list", "--limit", 2, "--json")
    second_page = hookwell("events", "list", "--json", "--cursor", first.err.split()[-1])
    assert [event["id"] for event in first.objects + second_page.objects] == ["evt_2", "evt_1", "evt_0"]
    assert second_page.err == "Stack hookwell in account 123456789012, us-east-1\n"


def test_filters_take_durations_and_several_values(pipeline, hookwell, pay):
    pay("evt_old")
    pipeline.clock.sleep(3 * 3600)
    pay("evt_new")
    pay("evt_unhandled", "charge.refunded")
    list_result = hookwell("events", "list", "--since", "2h", "--status", "Completed,dead", "--json")
    assert [event["id"] for event in list_result.objects] == ["evt_new"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["events", "list", "--source", "strpe"], "did you mean 'stripe'"),
        (["events", "list", "--status", "daed"], "did you mean 'dead'"),
        (["events", "list", "--since", "yesterday"], "is not a time"),
        (["events", "list", "--since", "1h", "--until", "2h"], "later than --until"),
        (["events", "show", "evt_none"], "no event has the id"),
        (["events", "discard", "evt_1", "--yes"], "evt_1 is completed"),
        (["events", "discard", "--yes"], "name the events"),
        (["replay", "--yes"], "name the events"),
        (["replay", "--subject", "", "--yes"], "--subject is empty"),
        (["replay", "--type", ",", "--yes"], "--type is empty"),
        (["replay", "evt_1", "--status", "dead"], "not both"),
        (["replay", "evt_1", "--yes"], "--force --handler NAME repeats"),
        (["replay", "evt_1", "--force"], "go together"),
        (["replay", "evt_1", "--force", "--handler", "mial", "--yes"], "to mial; `hookwell events show`"),
        (["pause", ""], "no source ''"),
        (["resume", "strpe"], "did you mean 'stripe'"),
    ],
)
def test_an_invalid_argument_is_one_line_and_changes_nothing(pipeline, hookwell, pay, arguments, cause):
    before = pay("evt_1").record
    assert cause in hookwell(*arguments).error
    assert (pipeline.events(), pipeline.store.pauses.read_paused_sources()) == ([before], set())


def test_an_id_that_two_sources_have_needs_its_source(pipeline, hookwell, pay):
    pay("same")
    pipeline.deliver("github", "push", id="same")
    assert "choose with --source" in hookwell("events", "show", "same").error
    assert hookwell("events", "show", "same", "--source", "github", "--json").objects[0]["type"] == "push"


def test_senders_text_reaches_the_terminal_as_text(pipeline, hookwell):
    body = b'{"id": "[red]x", "type": "[/bold]", "note": "\\u009b2J\\u202e\\ud800"}'
    pipeline.deliver("stripe", body=body, headers={"x-note": "\x1b[2J"})
    unreadable = pipeline.deliver("stripe", body=b"\x1b]0;title\x07").record
    show_results = [
        hookwell("events", "show", id, *flag) for id in ("[red]x", unreadable.id) for flag in ([], ["--json"])
    ]
    for result in [hookwell("events", "list"), *show_results]:
        assert result.code == 0
        assert result.out.replace("\n", "").isprintable()
    assert "[/bold]" in show_results[0].out
    assert hookwell("events", "show", "[red]x", "--body").out == body.decode()


@pytest.mark.parametrize("command", [["replay"], ["events", "discard"]])
@pytest.mark.parametrize(("flags", "stdin"), [([], {}), ([], {"typed": "\n"}), (["--dry-run", "--yes"], {})])
def test_the_plan_comes_first_and_needs_confirmation(shop, hookwell, pay, command, flags, stdin):
    shop.broken.add("bill")
    dead = pay("evt_1")
    result = hookwell(*command, "--status", "dead", *flags, **stdin)
    assert "evt_1" in result.out
    assert (result.code, dead.status) == (0 if flags else 1, Status.DEAD)


def test_discarded_events_leave_the_dlq_and_are_replayed_only_by_name(pipeline, shop, hookwell, pay):
    shop.broken.add("bill")
    events = [pay(f"evt_{index}") for index in range(11)]
    discarded = hookwell("events", "discard", "--source", "stripe", "--yes").out
    assert re.search(r"11 +stripe +dead +invoice.paid", discarded)
    assert pipeline.dead_letters() == []

    shop.broken.clear()
    assert "11 discarded" in hookwell("replay", "--source", "stripe", "--yes").out
    hookwell("replay", "evt_3", "--yes")
    pipeline.process()
    assert [item.record.id for item in events if item.status is Status.COMPLETED] == ["evt_3"]


def test_forcing_warns_and_its_resume_time_does_not_repeat_it(pipeline, shop, hookwell, pay):
    pay("evt_1"), pay("evt_2")
    shop.runs.clear()
    arguments = ["replay", "--since", "1h", "--force", "--handler", "mail", "--yes"]
    first = hookwell(*arguments)
    assert "event.transaction" in first.err
    pipeline.advance(7200)
    assert "2 already replayed" in hookwell(*arguments, "--resume", first.err.split()[-1]).out
    pipeline.process()
    assert shop.runs == [("mail", "evt_1"), ("mail", "evt_2")]


def test_replay_clears_the_dlq_message_that_a_redelivery_left(pipeline, shop, hookwell, pay):
    shop.broken.add("bill")
    dead = pay("evt_1")
    shop.broken.clear()
    pipeline.redeliver(dead)
    assert "Cleared 1 message" in hookwell("replay", "--status", "dead").out


def test_pause_defers_events_until_resume(pipeline, hookwell, pay):
    assert hookwell("pause", "stripe").code == 0
    paused_delivery = pay("evt_1")
    assert "github is not paused" in hookwell("resume", "github").out
    assert "Resumed stripe, and queued 1 event." in hookwell("resume").out
    pipeline.process()
    assert paused_delivery.status is Status.COMPLETED


def test_tail_reports_each_new_event_and_change_once(pipeline, shop, operations, pay):
    pay("evt_finished")
    pay("evt_waiting", process=False)
    pipeline.clock.sleep(100)
    tail = Tail(pipeline.runtime, operations.events, Filter())

    def poll_statuses():
        return [(record.id, record.status) for record in tail.poll()]

    assert poll_statuses() == []
    pay("evt_new", process=False)
    assert (poll_statuses(), poll_statuses()) == ([("evt_new", "pending")], [])
    pipeline.process()
    assert (poll_statuses(), poll_statuses()) == (
        [("evt_waiting", "completed"), ("evt_new", "completed")],
        [],
    )


def test_tail_prints_what_matches_until_it_is_interrupted(shop, hookwell, pay, monkeypatch):
    shop.broken.add("evt_bad")
    ids = ["evt_good", "evt_bad"]

    def deliver_next_event(*_):
        if not ids:
            raise KeyboardInterrupt
        pay(ids.pop())

    monkeypatch.setattr(Clock, "sleep", deliver_next_event)
    result = hookwell("events", "tail", "--status", "dead")
    [line] = result.out.splitlines()
    assert (result.code, "evt_bad" in line) == (130, True)


def test_a_lookup_that_finds_nothing_mentions_its_sources_spooled_events(pipeline, hookwell):
    source = pipeline.settings.sources["stripe"]
    request = pipeline.compose("stripe", "invoice.paid", id="evt_1")
    [chunk] = pipeline.store.spool.write(parse_events(source, source.load_provider(), request, Secret({})))

    assert "may be among 1 spooled event," in hookwell("events", "show", "evt_1").error
    assert "may be among 1 spooled event," in hookwell("events", "list", "--search", "evt_1").err
    assert "spooled" not in hookwell("events", "show", "evt_1", "--source", "github").error
    pipeline.store.spool.delete(chunk)
    assert "spooled" not in hookwell("events", "show", "evt_1").error
