"""The names of archive files. An archived item stores only its file's id, so these formats never change."""

import time

from hookwell.domain.record import Record


def get_archive_prefix(record: Record) -> str:
    """Return the key prefix, in Hive's partition format, for the event's source and day of receipt."""
    return f"source={record.source}/day={time.strftime('%Y-%m-%d', time.gmtime(record.received_at))}"


def get_archive_file_name(record: Record, file_id: str) -> str:
    """Return the name of the file `file_id` under the prefix of `record`."""
    # Athena skips a file whose name starts with an underscore, as `file_id` can.
    return f"{get_archive_prefix(record)}/events-{file_id}.jsonl.gz"
