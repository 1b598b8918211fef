"""One method for each change of an event's state, with its condition. `transitions` computes the result."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from hookwell.aws.clients import AWS_ERRORS, is_transient
from hookwell.domain import transitions
from hookwell.domain.keys import EventKey, generate_token
from hookwell.domain.record import (
    Attachment,
    HandlerState,
    IncomingEvent,
    Record,
    Response,
    Status,
    TimelineEntry,
)
from hookwell.store.archive_names import get_archive_file_name
from hookwell.store.attachments import AttachmentStore, list_attachment_ids
from hookwell.store.due_shards import DueShards
from hookwell.store.items import (
    MAX_EVENT_FORMAT,
    Item,
    build_update_expression,
    to_item,
    to_number_attribute,
    to_record,
    to_string_attribute,
)
from hookwell.store.payloads import PayloadStore
from hookwell.store.table import PRIMARY_ACTION, ConditionFailedError, Table

if TYPE_CHECKING:
    from hookwell.store.archive_lines import ArchivedEvent

IS_NEW = "attribute_not_exists(#pk)"
IS_DUE = "#due <= :now"  # only an unfinished event has a due time
IS_SUPPORTED_FORMAT = "#v <= :format"
IS_UNCHANGED = "#token = :expected"


class ConcurrentModificationError(Exception):
    """The record has changed since it was read. For a processor, this means that the lease is lost."""

    def __init__(self, current: Record | None) -> None:
        self.current = current


@dataclass
class ActionsRejectedError(Exception):
    """The record was as expected, but other actions of its transaction failed their conditions."""

    names: list[str]
    """The names under which those actions were passed."""


type Actions = Mapping[str, Item]
"""DynamoDB actions to commit in one transaction with a record's update, by name."""


class EventStore:
    def __init__(
        self,
        table: Table,
        due_shards: DueShards,
        payloads: PayloadStore,
        attachments: AttachmentStore,
        open_archived: Callable[[Record], ArchivedEvent | None],
    ) -> None:
        self._table, self._payloads, self._clock = table, payloads, table.clock
        self._attachments, self._open_archived = attachments, open_archived
        self._due_shards = due_shards

    def get(self, key: EventKey) -> Record | None:
        """Return the record from a consistent read, or None if there is none."""
        item = self._table.get(key)
        return to_record(item) if item else None

    def claim(self, event: IncomingEvent) -> tuple[Record, bool]:
        """Store `event` unless its key exists. Return the stored record, and whether this call created it."""
        compressed_content, upload_id = self._payloads.store_content(event.key, event.content)
        record = transitions.create_record(
            event,
            self._clock.now(),
            compressed_content=compressed_content,
            upload_id=upload_id,
            token=generate_token(),
        )
        item = to_item(record, self._table.shard_count, self._due_shards.record_count())
        try:
            self._table.put(item, ConditionExpression=IS_NEW)
        except ConditionFailedError as error:
            existing = to_record(error.item or {})
            # The tokens are equal if the SDK retried a put that had succeeded.
            return existing, existing.token == record.token
        return record, True

    def record_response(self, record: Record, response: Response, entry: TimelineEntry) -> Record | None:
        """Make `response` final. Return None if the record has a final response already."""
        return self._apply_transition(
            record,
            lambda current: transitions.record_response(current, response, entry),
            condition=lambda current: current.awaits_response,
        )

    def lease(self, key: EventKey, until: float) -> tuple[Record | None, bool]:
        """Lease the event if it is due. Return its record, if any, and whether this call leased it."""
        token = generate_token()
        try:
            item = self._table.update(
                key,
                UpdateExpression="SET #state = :state, #token = :token, #due = :until ADD #leases :one",
                ConditionExpression=f"{IS_DUE} AND {IS_SUPPORTED_FORMAT}",
                ExpressionAttributeValues={
                    ":state": to_string_attribute(Status.PROCESSING),
                    ":token": to_string_attribute(token),
                    ":until": to_number_attribute(until),
                    ":one": to_number_attribute(1),
                    ":now": to_number_attribute(self._clock.now()),
                    ":format": to_number_attribute(MAX_EVENT_FORMAT),
                },
                ReturnValues="ALL_NEW",
            )
        except ConditionFailedError as error:
            if error.item is None:
                return None, False
            item = error.item
        record = to_record(item)
        return record, record.token == token

    def record_progress(
        self,
        leased: Record,
        handlers: Mapping[str, HandlerState],
        entries: Sequence[TimelineEntry],
        actions: Actions,
    ) -> Record:
        """Write `handlers` and `entries` in one transaction with `actions`, and keep the lease.

        Raises:
            ConcurrentModificationError: The lease is lost.
            ActionsRejectedError: A condition in `actions` failed.
            TransactionConflictError: Other transactions kept writing to one of the items.
        """
        return self._compare_and_swap(leased, transitions.apply_progress(leased, handlers, entries), actions)

    def add_attachment(self, leased: Record, owner: str, attachment: Attachment, actions: Actions) -> Record:
        """Store `attachment` in one transaction with `actions`, and keep the lease.

        It raises as `record_progress` does.
        """
        attachment_id, own_actions = self._attachments.stage(leased.key, attachment)
        updated = transitions.add_attachment(leased, owner, attachment_id)
        return self._compare_and_swap(leased, updated, {**actions, **own_actions})

    def release(
        self,
        leased: Record,
        handlers: Mapping[str, HandlerState],
        entries: Sequence[TimelineEntry],
        actions: Actions,
        *,
        redelivery_deadline: float,
        status: Status | None = None,
    ) -> Record:
        """Like `record_progress`, but end the lease, and count a new permanent failure.

        Args:
            redelivery_deadline: The latest time at which the queue message can be redelivered. The
                sweeper enqueues an event that is due after it.
            status: The event's new status, instead of the one that `handlers` imply.
        """
        released = transitions.release(
            transitions.apply_progress(leased, handlers, entries),
            self._clock.now(),
            redelivery_deadline=redelivery_deadline,
            status=status,
        )
        return self._compare_and_swap(leased, released, actions)

    def confirm_dead_letter(self, failed: Record) -> None:
        """Record that the DLQ has the message for this failure, unless that would end a lease."""
        self._apply_transition(
            failed,
            lambda current: transitions.confirm_dead_letter(current, self._clock.now()),
            condition=lambda current: current.owes_dead_letter and _has_same_failure(current, failed),
        )

    def revive(self, failed: Record, cause: str) -> Record | None:
        """Restart the dead handlers. Return None if the event is leased, or no longer has that failure."""
        return self._apply_transition(
            failed,
            lambda current: transitions.revive(current, self._clock.now(), cause),
            condition=lambda current: _has_same_failure(current, failed),
        )

    def replay(self, record: Record, force: Collection[str] = ()) -> Record | None:
        """Restart exactly the handlers in `force`; or, if it is empty, those that have not completed.

        An archived event returns to the table. Return None if the event is leased, has changed since
        `record` was read, or has no content any more.
        """
        expected = (record.status, record.failure_count, record.handlers)

        def can_replay(current: Record) -> bool:
            is_unchanged = (current.status, current.failure_count, current.handlers) == expected
            return is_unchanged and current.status is not Status.PROCESSING and not current.erased

        def restore_and_replay(current: Record) -> Record | None:
            restored = self._restore_from_archive(current, force) if current.archive_file else current
            return restored and transitions.replay(restored, self._clock.now(), force)

        return self._apply_transition(record, restore_and_replay, condition=can_replay)

    def discard(self, failed: Record) -> Record | None:
        """Discard the dead handlers. Return None if the event is leased, or no longer has that failure."""
        return self._apply_transition(
            failed,
            lambda current: transitions.discard(current, self._clock.now()),
            condition=lambda current: _has_same_failure(current, failed),
        )

    def cancel_sleeps(self, sleeping: Record) -> Record | None:
        """Discard the sleeping handlers. Return None if the event has changed since `sleeping` was read."""
        return self._apply_transition(
            sleeping,
            lambda current: transitions.cancel_sleeps(current, self._clock.now()),
            condition=lambda current: (
                current.status is not Status.PROCESSING
                and (current.status, current.handlers) == (sleeping.status, sleeping.handlers)
            ),
        )

    def archive(self, record: Record, file_id: str, expires_at: float) -> bool:
        """Remove from the table what the file `file_id` contains. Return False if the record has changed.

        `file_id` is random and new to the record, so it is also the token, and the item stores it once.
        """
        archived = transitions.archive(record, get_archive_file_name(record, file_id), expires_at)
        actions = self._payloads.build_cleanup_actions(record)
        return self._write_if_unchanged(record, archived, actions, token=file_id)

    def defer_archiving(self, record: Record, finished_at: float) -> bool:
        """Archive the event as if it had finished at `finished_at`. Return False if it has changed."""
        return self._write_if_unchanged(record, replace(record, late_finished_at=finished_at), {})

    def erase(self, record: Record, expires_at: float, *, with_type: bool = False) -> Record | None:
        """Erase the content in any state, and end any lease. Return None if the record no longer exists.

        The upload and attachments are deleted immediately. The caller must remove its lines from the archive.
        """
        upload_ids, attachment_ids = set[str](), set[str]()

        def erase_content(current: Record) -> Record:
            if current.upload_id:
                upload_ids.add(current.upload_id)
            attachment_ids.update(list_attachment_ids(current))
            return transitions.erase(current, self._clock.now(), expires_at, with_type=with_type)

        erased = self._apply_transition(
            record, erase_content, build_actions=self._payloads.build_cleanup_actions
        )
        for upload_id in upload_ids:
            self._payloads.delete_upload(record.key, upload_id)
        self._attachments.delete(record.key, attachment_ids)
        return erased

    def erase_errors(self, record: Record) -> Record | None:
        """Erase the error texts in any state. A lease is lost, because its owner would write them back."""
        return self._apply_transition(record, Record.strip_errors)

    def _restore_from_archive(self, record: Record, force: Collection[str]) -> Record | None:
        if (archived := self._open_archived(record)) is None:
            return None
        compressed_content, upload_id = self._payloads.store_content(record.key, archived.content)
        attachments = transitions.omit_steps(archived.content.attachments, force)
        return transitions.restore(
            record,
            archived.record.timeline,
            compressed_content=compressed_content,
            upload_id=upload_id,
            attachment_ids=self._attachments.store_all(record.key, attachments),
        )

    def _apply_transition(
        self,
        record: Record | None,
        transition: Callable[[Record], Record | None],
        *,
        condition: Callable[[Record], bool] = lambda _: True,
        build_actions: Callable[[Record], Actions] = lambda _: {},
    ) -> Record | None:
        """Write a transition that needs no lease, retrying on the current record while `condition` holds."""
        while record and condition(record) and (updated := transition(record)):
            try:
                return self._compare_and_swap(record, updated, build_actions(record))
            except ConcurrentModificationError as error:
                record = error.current
        return None

    def _write_if_unchanged(
        self, before: Record, after: Record, actions: Actions, *, token: str | None = None
    ) -> bool:
        try:
            self._compare_and_swap(before, after, actions, token=token)
        except ConcurrentModificationError:
            return False
        return True

    def _compare_and_swap(
        self, before: Record, after: Record, actions: Actions, *, token: str | None = None
    ) -> Record:
        """Write `after` and `actions` if the record is still `before`, or raise as `record_progress` does.

        Each write sets a new token, by default a random one, so a delayed or repeated request cannot take
        effect twice.
        """
        late_finished_at = transitions.compute_late_finished_at(before, after, self._clock.now())
        after = replace(after, token=token or generate_token(), late_finished_at=late_finished_at)
        shard_count = self._table.shard_count
        update = build_update_expression(to_item(before, shard_count), to_item(after, shard_count))
        update["ConditionExpression"] = IS_UNCHANGED
        update["ExpressionAttributeValues"][":expected"] = to_string_attribute(before.token)
        try:
            self._write(
                before.key, update, {**actions, **self._attachments.build_cleanup_actions(before, after)}
            )
        except ConditionFailedError as error:
            if PRIMARY_ACTION not in error.items_by_action:
                raise ActionsRejectedError(list(error.items_by_action)) from None
            current = to_record(error.item) if error.item else None
        except AWS_ERRORS as error:
            if not is_transient(error):
                raise
            # The write may have committed. Reporting that as a failure would run the handler twice.
            current = self.get(before.key)
            if current and current.token == before.token:
                raise
        else:
            return after
        if current is None or current.token != after.token:
            raise ConcurrentModificationError(current)
        return after

    def _write(self, key: EventKey, update: Item, actions: Actions) -> None:
        if actions:
            self._table.transact({PRIMARY_ACTION: self._table.build_update_action(key, **update), **actions})
        else:
            self._table.update(key, **update)


def _has_same_failure(current: Record, failed: Record) -> bool:
    """Whether `current` still has the failure that `failed` has, and is not leased."""
    is_leased = current.status is Status.PROCESSING
    return current.has_failure and current.failure_count == failed.failure_count and not is_leased
