"""A lock on one item that expires by itself, so that a crashed owner cannot block others for long."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from hookwell.domain.errors import UnsupportedFormatVersionError
from hookwell.domain.keys import generate_token
from hookwell.store.items import FORMAT_VERSION, Item, to_number_attribute, to_string_attribute
from hookwell.store.table import ConditionFailedError, Table

IS_FREE = "attribute_not_exists(#until) OR #until <= :now"
IS_OWNER = "#holder = :owner"
IS_SUPPORTED_FORMAT = "attribute_not_exists(#v) OR #v <= :format"


@dataclass(frozen=True)
class ExpiringLock:
    """An acquired lock. The item's other attributes are the state that it protects, and outlive it."""

    _table: Table
    _key: str
    _owner: str
    item: Item
    """The item at the time of acquisition."""

    @classmethod
    def acquire(
        cls,
        table: Table,
        key: str,
        until: float,
        shared_owner: str | None = None,
        *,
        since: float | None = None,
    ) -> Self | None:
        """Lock the item `key` up to the timestamp `until`. Return None if it has another owner.

        Callers that pass the same `shared_owner` hold the lock together, until any of them releases it.
        With the future timestamp `since`, the lock must be free by then, and is valid only from then.

        Raises:
            UnsupportedFormatVersionError: A later release wrote the item.
        """
        owner = shared_owner or generate_token()
        try:
            item = table.update(
                key,
                UpdateExpression="SET #holder = :owner, #until = :until, #v = :format",
                # IS_OWNER is true if the SDK retried an update that had succeeded.
                ConditionExpression=f"({IS_FREE} OR {IS_OWNER}) AND ({IS_SUPPORTED_FORMAT})",
                ExpressionAttributeValues={
                    ":owner": to_string_attribute(owner),
                    ":until": to_number_attribute(until),
                    ":now": to_number_attribute(since or table.clock.now()),
                    ":format": to_number_attribute(FORMAT_VERSION),
                },
                ReturnValues="ALL_NEW",
            )
        except ConditionFailedError as error:
            if error.item and (version := int(error.item["v"]["N"])) > FORMAT_VERSION:
                raise UnsupportedFormatVersionError(
                    f"the lock {key} has format {version}, and this release reads up to {FORMAT_VERSION}; "
                    "upgrade Hookwell"
                ) from None
            return None
        return cls(table, key, owner, item)

    def set_attributes(self, attributes: Item) -> bool:
        """Write `attributes` and keep the lock. Return False if another owner has acquired it."""
        try:
            self._table.update(self._key, **self._build_request(attributes))
        except ConditionFailedError:
            return False
        return True

    def extend(self, until: float) -> bool:
        """Move the expiry to the timestamp `until`. Return False if another owner has acquired the lock."""
        return self.set_attributes({"until": to_number_attribute(until)})

    def release(self, attributes: Item | None = None) -> None:
        """Write `attributes` and unlock. Do nothing if another owner has acquired the lock."""
        with suppress(ConditionFailedError):
            self._table.update(self._key, **self._build_request(attributes or {}, should_release=True))

    def build_release_action(self, attributes: Item) -> Item:
        """Return `release` as a transaction action, whose condition fails if the lock is lost."""
        request = self._build_request(attributes, should_release=True)
        return self._table.build_update_action(self._key, **request)

    def _build_request(self, attributes: Item, *, should_release: bool = False) -> Item:
        clauses = ["SET " + ", ".join(f"#{name} = :{name}" for name in attributes)] if attributes else []
        if should_release:
            clauses.append("REMOVE #holder, #until")
        values = {f":{name}": value for name, value in attributes.items()}
        return {
            "UpdateExpression": " ".join(clauses),
            "ConditionExpression": IS_OWNER,
            "ExpressionAttributeValues": values | {":owner": to_string_attribute(self._owner)},
        }
