"""HTTP requests to moto in a form that can be saved, and replayed with the same result."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from itertools import batched
from typing import Any, NamedTuple, Self
from urllib.parse import parse_qs

from moto.dynamodb.models import dynamodb_backends
from werkzeug.test import create_environ
from werkzeug.wsgi import get_input_stream

_READ_OPERATION = re.compile(r"(Batch|Transact)?Get|List|Describe|Query|Scan")
_ITEM_WRITE_OPERATION = re.compile(r"(Put|Update|Delete|BatchWrite|TransactWrite)Items?|(Batch)?Execute\w+")
_SAVED_VARIABLE = re.compile(
    r"REQUEST_(METHOD|URI)|RAW_URI|PATH_INFO|QUERY_STRING|CONTENT_TYPE|HTTP_(?!TRANSFER_ENCODING|USER_AGENT).*"
)
_CREDENTIAL_SCOPE = re.compile(r"Credential=([^,]*)/\d+/([\w-]*)/([\w-]+)/aws4_request")
_MAX_BATCH_WRITE_ITEMS = 25


class CredentialScope(NamedTuple):
    access_key: str
    region: str
    service: str


@dataclass(frozen=True)
class MotoRequest:
    variables: Mapping[str, str]
    """The WSGI variables of the request line and the headers."""
    body: bytes
    timestamp: float = 0
    seed: int = 0
    """Seeds the ids that moto generates, which later requests may reference."""

    @classmethod
    def from_environ(cls, environ: dict[str, Any]) -> Self:
        """Return the request in the WSGI `environ`. This consumes its input stream."""
        variables = {name: value for name, value in environ.items() if _SAVED_VARIABLE.fullmatch(name)}
        return cls(variables, get_input_stream(environ).read())

    @classmethod
    def from_json(cls, line: bytes) -> Self:
        """Inverse of `to_json`. Raises `ValueError`, `KeyError` or `TypeError` if `line` is malformed."""
        fields = json.loads(line)
        return cls(fields["variables"], b64decode(fields["body"]), fields["timestamp"], fields["seed"])

    def to_json(self) -> bytes:
        fields = {"variables": self.variables, "timestamp": self.timestamp, "seed": self.seed}
        return json.dumps(fields | {"body": b64encode(self.body).decode()}).encode()

    def to_environ(self) -> dict[str, Any]:
        body_variables = {"wsgi.input": BytesIO(self.body), "CONTENT_LENGTH": str(len(self.body))}
        return {**create_environ(), **self.variables, **body_variables}

    @cached_property
    def credential_scope(self) -> CredentialScope:
        """Its fields are empty if the request is unsigned."""
        match = _CREDENTIAL_SCOPE.search(self.variables.get("HTTP_AUTHORIZATION", ""))
        return CredentialScope(*match.groups()) if match else CredentialScope("", "", "")

    @property
    def service(self) -> str:
        return self.credential_scope.service

    @cached_property
    def operation(self) -> str:
        """The name of the API action; empty for a REST service such as S3."""
        if target := self.variables.get("HTTP_X_AMZ_TARGET"):
            return target.rpartition(".")[2]
        if self.service != "s3" and self.body.startswith(b"Action="):
            return parse_qs(self.body.decode(errors="replace")).get("Action", [""])[0]
        return ""

    @property
    def is_read(self) -> bool:
        is_safe_method = self.variables["REQUEST_METHOD"] in ("GET", "HEAD")
        return is_safe_method or bool(_READ_OPERATION.match(self.operation))

    @property
    def is_item_write(self) -> bool:
        return self.service == "dynamodb" and bool(_ITEM_WRITE_OPERATION.fullmatch(self.operation))

    @property
    def queue_name(self) -> str:
        """The SQS queue that the request acts on; empty for any other request."""
        if self.service != "sqs" or "HTTP_X_AMZ_TARGET" not in self.variables:
            return ""
        parameters = json.loads(self.body)
        return str(parameters.get("QueueName") or parameters.get("QueueUrl", "").rpartition("/")[2])


def iter_item_snapshot() -> Iterator[MotoRequest]:
    """Yield requests that write the current items of every DynamoDB table in moto."""
    for account, backends in dynamodb_backends.items():
        for region, backend in backends.items():
            variables = {
                "REQUEST_METHOD": "POST",
                "CONTENT_TYPE": "application/x-amz-json-1.0",
                "HTTP_AUTHORIZATION": f"AWS4-HMAC-SHA256 Credential=testing/0/{region}/dynamodb/aws4_request",
                "HTTP_X_AMZ_TARGET": "DynamoDB_20120810.BatchWriteItem",
                "HTTP_X_MOTO_ACCOUNT_ID": account,
            }
            for name, table in backend.tables.items():
                for items in batched(table.all_items(), _MAX_BATCH_WRITE_ITEMS, strict=False):
                    writes = [{"PutRequest": {"Item": item.attrs}} for item in items]
                    body = json.dumps({"RequestItems": {name: writes}}, default=_to_wire_value)
                    yield MotoRequest(variables, body.encode())


def _to_wire_value(value: Any) -> Any:
    return b64encode(value).decode() if isinstance(value, bytes) else {value.type: value.value}
