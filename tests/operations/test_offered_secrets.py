"""A secret that an unauthenticated handshake delivers is used only after `hookwell secrets adopt`."""

import pytest

from hookwell.aws.secret_cache import SECRET_CACHE_SECONDS
from hookwell.store.offered_secrets import OFFER_LIFETIME_SECONDS
from tests.console.conftest import app, client  # noqa: F401
from tests.operations.terminal import TOML

TOKEN = "secret_offered"


@pytest.fixture
def toml():
    return TOML + '[sources.notion]\nprovider = "notion"\n[sources.asana]\nprovider = "asana"'


def offer_secret(pipeline, source, token=TOKEN):
    if source == "asana":
        return pipeline.post(source, pipeline.compose(source, body=b"", headers={"X-Hook-Secret": token}))
    return pipeline.post(source, pipeline.compose(source, body={"verification_token": token}))


def send_event(pipeline, source, secret=None):
    pipeline.clock.sleep(SECRET_CACHE_SECONDS + 1)
    return pipeline.post(source, pipeline.sign(source, pipeline.compose(source), secret)).status


@pytest.mark.parametrize("source", ["notion", "asana"])
def test_an_offered_secret_authenticates_only_after_confirmation(pipeline, hookwell, source):
    reply = offer_secret(pipeline, source)
    assert (reply.status, reply.headers.get("x-hook-secret")) == (200, TOKEN if source == "asana" else None)
    assert TOKEN not in repr(pipeline.reports)
    unconfirmed = hookwell("secrets", "adopt", source)
    assert (unconfirmed.code, TOKEN in unconfirmed.out) == (1, True)
    assert send_event(pipeline, source, TOKEN) == 401

    assert hookwell("secrets", "adopt", source, "--yes").code == 0
    assert (send_event(pipeline, source, TOKEN), send_event(pipeline, source)) == (200, 200)
    assert "no handshake has offered" in hookwell("secrets", "adopt", source, "--yes").error


def test_an_offer_expires(pipeline, hookwell):
    offer_secret(pipeline, "notion")
    pipeline.clock.sleep(OFFER_LIFETIME_SECONDS)
    assert "no handshake has offered" in hookwell("secrets", "adopt", "notion", "--yes").error


@pytest.mark.parametrize("token", ["\x1b[2J", "a b", "a" * 513])
def test_an_offer_with_control_characters_or_excess_length_is_rejected(pipeline, token):
    assert offer_secret(pipeline, "notion", token).status == 401


@pytest.mark.parametrize("source", ["notion", "asana"])
def test_the_table_does_not_reveal_an_offered_secret(pipeline, source):
    offer_secret(pipeline, source)

    [item] = pipeline.store.table.scan_items()
    assert item["pk"] == {"S": f"_offer#{source}"}
    assert TOKEN not in repr(item)


def test_an_offer_that_was_copied_from_another_source_is_not_adopted(pipeline, hookwell):
    offer_secret(pipeline, "notion")
    pipeline.store.table.put(pipeline.store.table.get("_offer#notion") | {"pk": {"S": "_offer#asana"}})

    assert "no handshake has offered" in hookwell("secrets", "adopt", "asana", "--yes").error


def test_the_console_shows_an_offer_without_its_value(pipeline, client):  # noqa: F811
    assert "offered a secret" not in client.get("sources").text
    offer_secret(pipeline, "notion")

    page = client.get("sources").text
    assert ("offered a secret" in page, "secrets adopt notion" in page, TOKEN in page) == (True, True, False)
