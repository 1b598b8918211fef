import json

import pytest

from hookwell.domain.request_errors import UnusableSecretError
from hookwell.providers import Forged, Secret
from tests.providers.sender import Sender

adyen = Sender("adyen")


def build_item(type="AUTHORISATION", id="PSP1", **data):
    return adyen.sign_sample(type, id=id, data=data).json.get("notificationItems.0.NotificationRequestItem")


def build_request(*items):
    entries = [{"NotificationRequestItem": item} for item in items]
    return adyen.compose_request(body=json.dumps({"live": "true", "notificationItems": entries}).encode())


def test_each_item_is_an_event_about_its_payment():
    notices = adyen.read_notices(
        build_request(build_item(), build_item("CANCELLATION", "PSP2", originalReference="PSP1"))
    )
    assert [(n.id, n.subject, n.payload.get("live")) for n in notices] == [
        ("ExampleShop:PSP1:AUTHORISATION:true", "PSP1", "true"),
        ("ExampleShop:PSP2:CANCELLATION:true", "PSP1", "true"),
    ]


@pytest.mark.parametrize("type", ["REFUND", "REFUND_FAILED", "REFUNDED_REVERSED", "POSTPONED_REFUND"])
def test_each_refund_of_a_payment_has_its_own_subject(type):
    items = [build_item(type, id, originalReference="PSP1") for id in ("PSP2", "PSP3")]
    assert [(notice.id, notice.subject) for notice in adyen.read_notices(build_request(*items))] == [
        (f"ExampleShop:PSP2:{type}:true", "PSP2"),
        (f"ExampleShop:PSP3:{type}:true", "PSP3"),
    ]


def test_batch_with_one_unsigned_item_is_rejected():
    with pytest.raises(Forged):
        adyen.verify(build_request(build_item(), build_item(id="PSP2") | {"additionalData": {}}))


def test_a_request_without_items_is_rejected():
    with pytest.raises(Forged):
        adyen.verify(build_request())


@pytest.mark.parametrize(
    "change",
    [
        {"pspReference": "PSP2"},
        {"originalReference": "PSP0"},
        {"originalReference": {"hidden": "value"}},
        {"merchantAccountCode": "Other"},
        {"merchantReference": "order-2"},
        {"amount": {"value": 1, "currency": "EUR"}},
        {"amount": {"value": 4900, "currency": "USD"}},
        {"eventCode": "CAPTURE"},
        {"success": "false"},
    ],
)
def test_each_signed_field_is_protected(change):
    with pytest.raises(Forged):
        adyen.verify(build_request(build_item() | change))


def test_text_cannot_be_moved_across_a_colon():
    shifted_fields = {"merchantAccountCode": "ExampleShop:north", "merchantReference": "1001"}
    with pytest.raises(Forged, match="colon"):
        adyen.verify(build_request(build_item(merchantReference="north:1001") | shifted_fields))


def test_a_report_may_have_a_colon_in_its_name():
    assert (
        "sales_12:00.csv"
        in adyen.read_notice(build_request(build_item("REPORT_AVAILABLE", "sales_12:00.csv"))).id
    )


def test_null_is_signed_as_empty():
    assert adyen.read_notice(build_request(build_item() | {"originalReference": None})).subject == "PSP1"


def test_a_changed_outcome_is_a_new_event():
    failed, succeeded = adyen.read_notices(build_request(build_item(success="false"), build_item()))
    assert failed.id != succeeded.id


def test_the_signature_is_blanked():
    assert adyen.read_notice(build_request(build_item())).payload.get("additionalData.hmacSignature") == ""


@pytest.mark.parametrize("sender", [adyen, Sender("adyen-platform")], ids=lambda sender: sender.scheme)
def test_both_providers_return_accepted_and_require_a_hex_key(sender):
    request = sender.sign_sample()
    assert sender.reply(request).body == "[accepted]"
    with pytest.raises(UnusableSecretError, match="not hex"):
        sender.provider.verify(request, Secret.of("an API key"))


def test_each_partial_capture_is_its_own_subject():
    modifications = [("CAPTURE", "PSP2"), ("CAPTURE", "PSP3"), ("CAPTURE_FAILED", "PSP2")]
    items = [build_item(code, reference, originalReference="PSP1") for code, reference in modifications]

    assert [notice.subject for notice in adyen.read_notices(build_request(*items))] == [
        "PSP2",
        "PSP3",
        "PSP2",
    ]
