"""Each definition's `discriminator` separates two events that share an id, and not their retries."""

import pytest

from hookwell.providers.common.definitions import list_provider_names, load_definition
from tests.support import make_recording_app

AT = 1_700_000_000
OTHER_TYPE, OTHER_OBJECT = {"type": "other.event"}, {"data": {"id": "other"}}
OTHER_DATA, LATER = {"data": {"note": "other"}}, {"at": AT + 60}


def build_group_receipt(user_id):
    status = {
        "id": "wamid.1",
        "status": "read",
        "recipient_id": "group",
        "recipient_participant_user_id": user_id,
    }
    entry = {"id": "1", "changes": [{"field": "messages", "value": {"statuses": [status]}}]}
    return {"body": {"object": "whatsapp_business_account", "entry": [entry]}}


def build_slack_event(app_id):
    return {
        "body": {
            "type": "event_callback",
            "event_id": "Ev1",
            "api_app_id": app_id,
            "event": {"type": "message"},
        }
    }


def build_gitlab_event(uuid):
    headers = {"Idempotency-Key": "", "webhook-id": "", "X-Gitlab-Event-UUID": uuid}
    return {"body": {"object_kind": "push"}, "headers": headers}


# For each provider: the options of the first sample, and those that differ in a second with the same id.
SAMPLE_PAIRS = {
    "aftership": ({}, OTHER_OBJECT),
    "alchemy": ({}, OTHER_DATA),
    "authorize-net": ({}, OTHER_OBJECT),
    "azure-event-grid": ({}, OTHER_TYPE),
    "bitbucket": ({}, OTHER_DATA),
    "checkout-com": ({}, OTHER_OBJECT),
    "checkr": ({}, OTHER_OBJECT),
    "coinbase": ({}, OTHER_TYPE),
    "coinbase-commerce": ({}, OTHER_OBJECT),
    "customerio": ({}, OTHER_DATA),
    "ebay": ({}, LATER),
    "gitlab": (build_gitlab_event("a"), build_gitlab_event("b")),
    "help-scout": ({}, OTHER_TYPE),
    "hyperswitch": ({}, {"data": {"payment_id": "other"}}),
    "intercom": ({}, OTHER_OBJECT),
    "komoju": ({}, OTHER_OBJECT),
    "linkedin": ({}, OTHER_DATA),
    "mailersend": ({}, OTHER_DATA),
    "meta": (build_group_receipt("a"), build_group_receipt("b")),
    "pipedrive": ({}, {"type": "change.deal"}),
    "quickbooks": ({}, {"data": {"intuitaccountid": "other"}}),
    "revolut": ({"type": "ORDER_PAYMENT_FAILED"}, {"delay": 60}),
    "sanity": ({}, OTHER_DATA),
    "shiphero": ({}, OTHER_DATA),
    "slack": (build_slack_event("a"), build_slack_event("b")),
    "solidgate": ({}, {"data": {"order_id": "other"}}),
    "tally": ({}, {"data": {"responseId": "other"}}),
    "trello": ({}, OTHER_DATA),
    "typeform": ({}, {"data": {"token": "other"}}),
    "uber": ({}, {"data": {"resource_id": "other"}}),
    "webflow": ({"type": "collection_item_unpublished"}, {"delay": 60}),
    "xero": ({}, OTHER_DATA),
    "zendesk": (
        {"body": {"ticket": 1}, "headers": {"X-Zendesk-Webhook-Invocation-Id": "1"}},
        {"body": {"ticket": 2}},
    ),
}


@pytest.mark.parametrize(
    "provider", [n for n in list_provider_names() if "discriminator" in load_definition(n)]
)
def test_events_that_share_an_id_are_distinct_and_their_retries_are_duplicates(make_pipeline, provider):
    pipeline = make_pipeline(make_recording_app("in")[0], {"sources": {"in": {"provider": provider}}})
    first, changes = SAMPLE_PAIRS[provider]
    requests = []
    for options in (dict(first), first | changes):
        pipeline.clock.sleep(options.pop("delay", 0))  # these senders' discriminator is the signed time
        requests.append(pipeline.sign("in", pipeline.compose("in", **{"id": "1001", "at": AT} | options)))

    outcomes = []
    for request in requests * 2:
        pipeline.post("in", request)
        outcomes.append(pipeline.reports[-1].outcome)

    assert outcomes == ["new", "new", "duplicate", "duplicate"]
    first_id, second_id = sorted(record.id for record in pipeline.events())
    assert second_id.startswith(f"{first_id}~")
