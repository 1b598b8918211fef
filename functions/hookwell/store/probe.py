"""Empty writes that test whether an event could be stored."""

from hookwell.store.items import FORMAT_VERSION, to_key, to_number_attribute
from hookwell.store.payloads import UPLOAD_OBJECT_PREFIX
from hookwell.store.table import Table

_PROBE_KEY = "_probe"
"""Not a valid source name. Each probe overwrites the previous one."""


class Probe:
    """Each check raises botocore's exception if the write fails."""

    def __init__(self, table: Table, bucket: str) -> None:
        self._table, self._bucket = table, bucket

    def check_table(self) -> None:
        self._table.put(to_key(_PROBE_KEY) | {"v": to_number_attribute(FORMAT_VERSION)})

    def check_bucket(self) -> None:
        self._table.aws.s3.put_object(Bucket=self._bucket, Key=UPLOAD_OBJECT_PREFIX + _PROBE_KEY, Body=b"")
