"""AWS clients with short timeouts, each created on first use."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, Any

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, ParamValidationError
from botocore.handlers import add_retry_headers
from botocore.session import Session
from botocore.validate import validate_parameters

if TYPE_CHECKING:
    from ssl import SSLContext

    from types_boto3_dynamodb import DynamoDBClient
    from types_boto3_s3 import S3Client
    from types_boto3_secretsmanager import SecretsManagerClient
    from types_boto3_sqs import SQSClient

AWS_ERRORS = (BotoCoreError, ClientError)
MAX_CONCURRENT_CALLS = 32

_TRANSIENT_ERROR_CODES = {
    "ProvisionedThroughputExceeded",
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "RequestTimeout",
    "ThrottlingError",
    "ThrottlingException",
    "TransactionInProgressException",
}

# botocore's default timeout is 60 s per attempt, but senders time out after 3 to 10 s.
_CONFIG = Config(
    connect_timeout=1,
    read_timeout=2,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=MAX_CONCURRENT_CALLS,
    tcp_keepalive=True,
    user_agent="hookwell",  # otherwise botocore builds the string twice per call
)
# Hookwell builds the parameters for these services, and its test suite validates them on every call.
# Only TransactWriteItems carries users' parameters, so only it is validated at run time.
_UNVALIDATED_SERVICES = ("dynamodb", "sqs")
_UNVALIDATED_CONFIG = _CONFIG.merge(Config(parameter_validation=False))


class AwsClients:
    """Uses botocore directly, because importing boto3 would add to every cold start."""

    def __init__(self, session: Session | None = None) -> None:
        """Clients have the same settings with any `session`, so tests use the deployed settings."""
        self.session = session or Session()
        self._clients: dict[str, Any] = {}
        self._tls_context: SSLContext | None = None
        self._lock = Lock()  # clients can be shared by threads, but a session cannot

    def get_client(self, service: str) -> Any:
        """Return the cached client for the botocore `service` name. Thread-safe."""
        with self._lock:
            if service not in self._clients:
                self._clients[service] = self._create_client(service)
            return self._clients[service]

    def create_client(self, service: str, config: Config) -> Any:
        """Return a new client, whose `config` overrides the shared settings. Thread-safe."""
        with self._lock:
            client = self.session.create_client(service, config=_CONFIG.merge(config))
            self._share_tls_context(client)
            return client

    def _create_client(self, service: str) -> Any:
        if service in _UNVALIDATED_SERVICES:
            client = self.session.create_client(service, config=_UNVALIDATED_CONFIG)
            client.meta.events.register("before-parameter-build.dynamodb.TransactWriteItems", _validate_call)
            # The `amz-sdk-*` headers only describe retries to AWS, and take 2% of a call's CPU time.
            client.meta.events.unregister("request-created", add_retry_headers)
        else:
            client = self.session.create_client(service, config=_CONFIG)
        self._share_tls_context(client)
        return client

    def _share_tls_context(self, client: Any) -> None:
        """Reuse one TLS context, because each new connection would spend milliseconds loading the CA bundle.

        botocore has no setting for this. If these private attributes change, connections are only slower.
        """
        with suppress(AttributeError, KeyError):
            pool_options = client._endpoint.http_session._manager.connection_pool_kw
            if self._tls_context is None:
                tls_context = pool_options["ssl_context"]
                tls_context.load_verify_locations = _cache_with_lock(tls_context.load_verify_locations)
                self._tls_context = tls_context
            pool_options["ssl_context"] = self._tls_context

    @property
    def dynamodb(self) -> DynamoDBClient:
        return self.get_client("dynamodb")  # type: ignore[no-any-return]

    @property
    def sqs(self) -> SQSClient:
        return self.get_client("sqs")  # type: ignore[no-any-return]

    @property
    def s3(self) -> S3Client:
        return self.get_client("s3")  # type: ignore[no-any-return]

    @property
    def secretsmanager(self) -> SecretsManagerClient:
        return self.get_client("secretsmanager")  # type: ignore[no-any-return]


def _cache_with_lock(function: Callable[..., None]) -> Callable[..., None]:
    """Like `cache`, but concurrent first calls wait for one another instead of repeating the work."""
    cached_function, lock = cache(function), Lock()

    def call_function(*args: object, **kwargs: object) -> None:
        with lock:
            cached_function(*args, **kwargs)

    return call_function


def _validate_call(params: dict[str, Any], model: Any, **_: object) -> None:
    validate_parameters(params, model.input_shape)


def get_error_code(error: BaseException) -> str:
    """Return the AWS error code or the class name, but not the message, which may quote a payload."""
    if isinstance(error, ClientError):
        return error.response.get("Error", {}).get("Code") or "ClientError"
    return type(error).__name__


def is_transient(error: BaseException) -> bool:
    """Return whether `error` is throttling, a 5xx or a network error. The call may have taken effect."""
    if not isinstance(error, ClientError):
        return isinstance(error, BotoCoreError) and not isinstance(error, ParamValidationError)
    response: Any = error.response
    codes = {
        get_error_code(error),
        *(reason.get("Code") for reason in response.get("CancellationReasons", ())),
    }
    return response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500 or bool(
        codes & _TRANSIENT_ERROR_CODES
    )
