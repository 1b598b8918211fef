"""An action does what its confirmation said and nothing else, and reports its true result."""

from hookwell import App
from tests.console.forms import get_button_labels, get_listed_ids, get_text, submit_form
from tests.operations.denial import deny_calls


def open_event(client, id="evt_1"):
    return client.get("event", params={"source": "stripe", "id": id})


def plan_for_selection(client, label, *ids):
    keys = [f"stripe#{id}" for id in ids]
    return submit_form(client, client.get("events?source=stripe"), label, selected_keys=keys)


def get_handler_statuses(delivery):
    return {name: state.status for name, state in delivery.record.handlers.items()}


def test_running_one_handler_again_skips_a_discarded_handler(client, pipeline, deliver_event, handlers):
    delivery = deliver_event("evt_1", error="down")
    submit_form(client, open_event(client), "Discard")

    plan = submit_form(client, open_event(client), "Run again", value="send_invoice")
    submit_form(client, plan, "Replay")
    pipeline.process()

    assert (handlers.billed_ids, handlers.shipped_ids) == (["evt_1", "evt_1"], [])
    assert delivery.status == "discarded"
    assert "Handlers that run: send_invoice." in get_text(plan)


def test_an_event_discarded_after_the_plan_is_not_replayed(client, pipeline, deliver_event, handlers):
    deliver_event("evt_1", error="down"), deliver_event("evt_2", error="down")
    plan = submit_form(client, client.get("events?status=dead"), "Replay all")
    submit_form(client, open_event(client), "Discard")

    result = get_text(submit_form(client, plan, "Replay"))
    pipeline.process()

    assert handlers.shipped_ids == ["evt_2"]
    assert "Replayed 1 event. Skipped: 1 changed since it was shown." in result


def test_replay_on_an_outdated_event_page_does_not_undo_a_discard(client, pipeline, deliver_event, handlers):
    delivery = deliver_event("evt_1", error="down")
    outdated_page = open_event(client)
    submit_form(client, open_event(client), "Discard")

    submit_form(client, outdated_page, "Replay")
    pipeline.process()

    assert (delivery.status, handlers.shipped_ids) == ("discarded", [])


def test_discard_on_an_outdated_event_page_leaves_a_newer_failure(client, pipeline, deliver_event, handlers):
    delivery = deliver_event("evt_1", error="down")
    outdated_page = open_event(client)
    handlers.error = "another cause"
    pipeline.replay(delivery)

    result = get_text(submit_form(client, outdated_page, "Discard"))

    assert delivery.status == "dead"
    assert "Discarded 0 events. Skipped: 1 changed" in result


def test_a_bulk_discard_names_its_events_and_waits_for_confirmation(client, deliver_event):
    dead, _ = deliver_event("evt_1", error="down"), deliver_event("evt_2")

    plan = plan_for_selection(client, "Discard", "evt_1", "evt_2")
    assert (dead.status, get_listed_ids(plan)) == ("dead", ["evt_1"])
    assert "evt_1" in get_text(plan)
    assert "Skipping 1 event: not dead" in get_text(plan)

    assert "Discarded 1 event." in get_text(submit_form(client, plan, "Discard"))
    assert dead.status == "discarded"


def test_a_denied_dlq_is_a_warning_beside_the_result(client, deliver_event):
    first, second = deliver_event("evt_1", error="down"), deliver_event("evt_2")
    plan = submit_form(client, open_event(client, "evt_2"), "Run again", value="send_invoice")

    with deny_calls("ReceiveMessage"):
        discarded = get_text(submit_form(client, open_event(client), "Discard"))
        replayed = get_text(submit_form(client, plan, "Replay"))

    assert (first.status, second.status) == ("discarded", "pending")
    assert "Discarded 1 event." in discarded
    assert "Replayed 1 event." in replayed
    assert all("AWS denied ReceiveMessage" in text for text in (discarded, replayed))


def test_a_replay_that_sqs_did_not_accept_is_reported(client, deliver_event):
    deliver_event("evt_1", error="down")
    with deny_calls("SendMessageBatch"):
        result = get_text(submit_form(client, open_event(client), "Replay"))

    assert "Replayed 1 event." in result
    assert "1 event could not be enqueued" in result


def test_a_write_that_fails_midway_reports_what_was_done(client, pipeline, deliver_event, handlers):
    deliver_event("evt_1", error="down"), deliver_event("evt_2", error="down")
    plan = plan_for_selection(client, "Replay selected", "evt_1", "evt_2")

    with deny_calls("UpdateItem", containing="evt_2"):
        result = get_text(submit_form(client, plan, "Replay"))
    pipeline.process()

    assert handlers.shipped_ids == ["evt_1"]
    assert "Replayed 1 event." in result
    assert "The write failed for 1 event: AWS denied UpdateItem" in result


def test_the_result_is_shown_even_if_the_next_page_fails_to_load(client, deliver_event):
    deliver_event("evt_1", error="down")
    page = open_event(client)
    with deny_calls("Query"):
        result = get_text(submit_form(client, page, "Discard"))

    assert "Discarded 1 event." in result
    assert "The request failed" not in result


def test_an_event_that_is_being_processed_offers_no_action(client, pipeline, deliver_event):
    delivery = deliver_event("evt_1", error="down")
    pipeline.store.events.replay(delivery.record)
    pipeline.store.events.lease(delivery.record.key, pipeline.clock.now() + 60)

    assert get_button_labels(open_event(client)) == []


def test_an_erased_event_offers_no_action(client, pipeline, deliver_event):
    pipeline.store.events.erase(deliver_event("evt_1", error="down").record, pipeline.clock.now() + 86_400)
    page = open_event(client)

    assert get_button_labels(page) == []
    assert "its payload has been erased" in get_text(page)


def test_a_handler_run_again_runs_although_a_newer_event_was_applied(client, pipeline):
    app, synced_ids = App(), []
    app.on("stripe", "invoice.updated", order="latest", name="sync")(
        lambda event: synced_ids.append(event.id)
    )
    pipeline.use(app)
    for id, age in (("evt_1", 20), ("evt_2", 10)):
        pipeline.deliver(
            "stripe", "invoice.updated", id=id, at=pipeline.clock.now() - age, data={"id": "in_1"}
        )

    plan = submit_form(client, open_event(client), "Run again")
    submit_form(client, plan, "Replay")
    pipeline.process()

    assert synced_ids == ["evt_1", "evt_2", "evt_1"]
    assert "even if a newer event" in get_text(plan)


def test_a_plan_reports_that_its_source_is_paused(client, operations, deliver_event):
    deliver_event("evt_1", error="down")
    operations.pauses.pause("stripe")

    assert "Paused: stripe" in get_text(submit_form(client, client.get("events?status=dead"), "Replay all"))


def test_a_dead_handler_is_listed_and_counted_while_its_sibling_waits(client, partly_failed):
    overview, dead_list = client.get(""), client.get("events?status=dead")

    assert get_listed_ids(overview) == get_listed_ids(dead_list) == ["evt_1"]
    assert "Dead 1 of any age" in get_text(overview)
    assert "the account is closed" in get_text(dead_list)


def test_discarding_a_dead_handler_leaves_its_sibling_waiting(client, pipeline, partly_failed):
    submit_form(client, open_event(client), "Discard")

    assert get_handler_statuses(partly_failed) == {"pay_out": "discarded", "remind": "retrying"}
    assert (get_listed_ids(client.get("events?status=dead")), pipeline.dead_letters()) == ([], [])


def test_a_handler_that_may_be_a_renamed_one_runs_only_by_name(client, pipeline, deliver_event):
    delivery, calls, app = deliver_event("evt_1", error="down"), [], App()
    app.on("stripe", "invoice.paid", name="invoice")(lambda event: calls.append("invoice"))
    app.on("stripe", "invoice.paid", name="send_shipment")(lambda event: calls.append("send_shipment"))
    pipeline.use(app)
    pipeline.replay(delivery)
    page = open_event(client)

    assert calls == ["send_shipment"]
    assert "may be a renamed handler" in get_text(page)

    plan = submit_form(client, page, "Run", value="invoice")
    submit_form(client, plan, "Replay")
    pipeline.process()

    assert "may be a renamed handler" in get_text(plan)
    assert calls == ["send_shipment", "invoice"]
