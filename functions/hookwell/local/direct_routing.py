"""Passes DynamoDB, SQS and Secrets Manager requests straight to moto's handlers.

Signing a request that moto does not verify, converting it to WSGI and matching it against every service's
URLs cost more than the operation. botocore still emits all its events, and parses the response.
"""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

from botocore.auth import SigV4Auth
from moto import settings
from moto.core.botocore_stubber import BotocoreStubber
from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.core.parse import JSONParser
from moto.core.utils import get_service_model
from moto.dynamodb.responses import DynamoHandler
from moto.secretsmanager.responses import SecretsManagerResponse
from moto.sqs.responses import SQSResponse

_FAKE_ACCESS_KEYS = ("testing", "FOOBARKEY")
"""Any other key may be of a role or an account that a test has created, which moto must look up."""
_AWS_URL = re.compile(r"https://(dynamodb|secretsmanager|sqs)\.([\w-]+)\.amazonaws\.com/")

_original_add_auth = SigV4Auth.add_auth
_original_process_request = BotocoreStubber.process_request


class Route(NamedTuple):
    service: str
    region: str
    operation: str
    url: str
    """The endpoint, on which SQS bases its queue URLs."""


class _RoutedHandler:
    """Replaces the methods of moto's `BaseResponse` that read the HTTP request."""

    def __init__(self, route: Route, parameters: dict[str, Any]) -> None:
        super().__init__()
        self._route, self.params = route, parameters
        self.region, self.partition = route.region, "aws"
        self.current_account = os.environ.get("MOTO_ACCOUNT_ID", DEFAULT_ACCOUNT_ID)
        self.uri, self.path = route.url, "/"
        self.uri_match: dict[str, str] = {}
        self.response_headers = {"server": "amazon.com"}

    def _get_action(self) -> str:
        return self._route.operation

    def determine_response_protocol(self, _: object) -> str:
        return "json"


_HANDLER_CLASSES = {
    handler_class().service_name: type(handler_class.__name__, (_RoutedHandler, handler_class), {})
    for handler_class in (DynamoHandler, SecretsManagerResponse, SQSResponse)
}


def create_handler(route: Route, parameters: dict[str, Any]) -> Any:
    """Return moto's handler for one call with the parsed `parameters`, which it may keep and modify."""
    return _HANDLER_CLASSES[route.service](route, parameters)


def call_handler(route: Route, body: bytes) -> tuple[int, dict[str, str], str]:
    """Execute the call whose JSON request is `body`. Return the response's status, headers and body."""
    parser: Any = JSONParser(get_service_model(route.service).operation_model(route.operation))
    status, headers, response_body = create_handler(route, parser.parse({"body": body})).call_action()
    return status, headers, response_body


def can_route(service: str, operation: str, access_key: str) -> bool:
    """Return whether a call needs nothing of moto but its handler."""
    checks_permissions = math.isfinite(settings.INITIAL_NO_AUTH_ACTION_COUNT)  # `enable_iam_authentication`
    if service not in _HANDLER_CLASSES or access_key not in _FAKE_ACCESS_KEYS or checks_permissions:
        return False
    return operation in get_service_model(service).operation_names


@contextmanager
def route_directly() -> Iterator[None]:
    """Apply the shortcut during the block. Other services and endpoints take moto's usual path."""
    with (
        patch.object(SigV4Auth, "add_auth", _sign_unless_routed),
        patch.object(BotocoreStubber, "process_request", _process_request),
    ):
        yield


def _sign_unless_routed(signer: Any, request: Any) -> None:
    match, operation = (
        _AWS_URL.fullmatch(request.url),
        request.headers.get("X-Amz-Target", "").rpartition(".")[2],
    )
    if not (match and signer.credentials and can_route(match[1], operation, signer.credentials.access_key)):
        _original_add_auth(signer, request)


def _process_request(stubber: BotocoreStubber, request: Any) -> Any:
    match, target = _AWS_URL.fullmatch(request.url), request.headers.get("X-Amz-Target")
    if not match or not isinstance(target, bytes) or "Authorization" in request.headers:
        return _original_process_request(stubber, request)
    return call_handler(
        Route(match[1], match[2], target.decode().rpartition(".")[2], request.url), request.body
    )
