"""Solidgate's API v2, as its documentation and its Node SDK describe it."""

import hmac
from base64 import b64encode

import pytest

from hookwell.providers import Forged, Request, Secret, get_provider_class

BODY = b"""{"event_id": "e1", "event_type": "CUSTOMER_UPDATED", "occurred_at": "2027-01-01T00:00:00Z",
"data": {"customer": {"id": "c1"}}}"""


def build_request(*keys):
    signatures = (b64encode(hmac.digest(key, BODY, "sha256")).decode() for key in keys)
    return Request(body=BODY, received_at=0, headers={"signature": ",".join(signatures)})


@pytest.mark.parametrize("secret", ["new", "old"])
def test_either_secret_verifies_a_request_during_a_rotation(secret):
    provider, request = get_provider_class("solidgate-v2")(), build_request(b"new", b"old")

    provider.verify(request, Secret.of(secret))
    [notice] = provider.read(request, Secret.of(secret))

    assert (notice.id, notice.type, notice.subject) == ("e1", "CUSTOMER_UPDATED", "c1")
    with pytest.raises(Forged):
        provider.verify(request, Secret.of("other"))
