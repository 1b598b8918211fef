"""The secret that an unauthenticated handshake last offered to a source. It authenticates nothing.

It is encrypted with a key in Secrets Manager, so only a role that can read the sources' secrets can read it.
Storing it there instead would let anyone exhaust a secret's quota of versions.
"""

import hashlib
import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from hookwell.aws.clients import AwsClients
from hookwell.domain.constants import HOUR, TTL_ATTRIBUTE
from hookwell.store.items import FORMAT_VERSION, to_key, to_number_attribute
from hookwell.store.table import Table

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

OFFER_LIFETIME_SECONDS = HOUR
_NONCE_BYTES = 12


@dataclass(frozen=True)
class OfferedSecret:
    text: str = field(repr=False)
    received_at: float
    address: str
    """The caller's IP address."""


@dataclass(frozen=True)
class EncryptedOffer:
    source: str
    received_at: float
    address: str
    ciphertext: bytes = field(repr=False)
    """A nonce, then the secret in AES-256-GCM, with `source` as the associated data."""


class OfferedSecretStore:
    """Anyone can make an offer, so a source has one item, which each offer replaces."""

    def __init__(self, table: Table, aws: AwsClients, key_secret_name: str) -> None:
        self._table, self._aws, self._key_secret_name = table, aws, key_secret_name

    def put(self, source: str, offer: OfferedSecret) -> None:
        nonce = os.urandom(_NONCE_BYTES)
        self._table.put(
            to_key(f"_offer#{source}")
            | {
                "v": to_number_attribute(FORMAT_VERSION),
                "secret": {"B": nonce + self._cipher.encrypt(nonce, offer.text.encode(), source.encode())},
                "address": {"S": offer.address},
                TTL_ATTRIBUTE: to_number_attribute(int(offer.received_at) + OFFER_LIFETIME_SECONDS),
            }
        )

    def get(self, source: str) -> EncryptedOffer | None:
        """Return the source's offer, unless it has expired: DynamoDB deletes an expired item days later."""
        item = self._table.get(f"_offer#{source}")
        if not item or (expires_at := float(item[TTL_ATTRIBUTE]["N"])) <= self._table.clock.now():
            return None
        received_at = expires_at - OFFER_LIFETIME_SECONDS
        return EncryptedOffer(source, received_at, item["address"]["S"], item["secret"]["B"])

    def decrypt(self, offer: EncryptedOffer) -> OfferedSecret | None:
        """Return the offered secret. Return None if it was altered, or encrypted with another key."""
        from cryptography.exceptions import InvalidTag

        nonce, ciphertext = offer.ciphertext[:_NONCE_BYTES], offer.ciphertext[_NONCE_BYTES:]
        try:
            text = self._cipher.decrypt(nonce, ciphertext, offer.source.encode()).decode()
        except InvalidTag:
            return None
        return OfferedSecret(text, offer.received_at, offer.address)

    def clear(self, source: str) -> None:
        self._table.delete(f"_offer#{source}")

    @cached_property
    def _cipher(self) -> AESGCM:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # reading metadata does not need it

        key_text = self._aws.secretsmanager.get_secret_value(SecretId=self._key_secret_name)["SecretString"]
        return AESGCM(hashlib.sha256(key_text.encode()).digest())
