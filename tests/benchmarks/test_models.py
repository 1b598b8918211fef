"""A function's session, with its pruned models and event handlers, makes the same requests as botocore's."""

from io import BytesIO
from pathlib import Path

import botocore
import pytest
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ClientError
from botocore.session import Session
from urllib3 import HTTPResponse

from hookwell.aws import lambda_session
from hookwell.aws.lambda_session import LambdaSession
from hookwell_cdk.bundling.models import export_models

KEY = {"pk": {"S": "key"}}
CALLS = {
    "get_item": ("dynamodb", {"TableName": "events", "Key": KEY}),
    "transact_write_items": ("dynamodb", {"TransactItems": [{"Put": {"TableName": "events", "Item": KEY}}]}),
    "invoke": ("lambda", {"FunctionName": "sweeper", "InvocationType": "Event", "Payload": "{}"}),
    "get_object": ("s3", {"Bucket": "bodies", "Key": "a key"}),
    "put_object": ("s3", {"Bucket": "bodies", "Key": "key", "Body": b"body"}),
    "list_objects_v2": ("s3", {"Bucket": "bodies", "Prefix": "archive/"}),
    "get_secret_value": ("secretsmanager", {"SecretId": "name"}),
    "send_message": ("sqs", {"QueueUrl": "queue", "MessageBody": "body"}),
}
SERVICES = sorted({service for service, _ in CALLS.values()})
VARYING_HEADERS = ("Authorization", "X-Amz-Date", "amz-sdk-invocation-id", "User-Agent")


class InterceptedRequest(Exception):
    """Carries the request, which is never sent."""


@pytest.fixture(scope="module")
def models_directory(tmp_path_factory):
    directory, sources = tmp_path_factory.mktemp("models"), [f"client.{name}()".encode() for name in CALLS]
    export_models(Path(botocore.__file__).parents[1], directory, SERVICES, sources)
    return directory


@pytest.fixture(autouse=True)
def use_exported_models(models_directory, monkeypatch):
    monkeypatch.setattr(lambda_session._BundledModelLoader, "BUILTIN_DATA_PATH", str(models_directory))
    monkeypatch.setattr("uuid.uuid4", lambda: "idempotency-token")


@pytest.fixture(scope="module")
def full_session():
    return Session()


def capture_request(session, method, region):
    def intercept_request(request, **_):
        scope = request.headers["Authorization"].decode().split(",")[0].split("/")[2:]
        headers = {name: value for name, value in request.headers.items() if name not in VARYING_HEADERS}
        body = request.body.read() if hasattr(request.body, "read") else request.body
        raise InterceptedRequest(request.url, headers, body, scope)

    service, parameters = CALLS[method]
    client = session.create_client(service, region)
    client.meta.events.register_first("before-send", intercept_request)
    with pytest.raises(InterceptedRequest) as exception_info:
        getattr(client, method)(**parameters)
    return exception_info.value.args


def call_with_response(method, status, body):
    service, parameters = CALLS[method]
    client = LambdaSession().create_client(service, "us-east-1")
    response = AWSResponse("", status, {}, HTTPResponse(BytesIO(body), preload_content=False))
    client.meta.events.register_first("before-send", lambda **_: response)
    return getattr(client, method)(**parameters)


@pytest.mark.parametrize("region", ["us-east-1", "eu-west-1", "cn-north-1", "us-gov-west-1"])
@pytest.mark.parametrize("method", CALLS)
def test_request_is_the_same(full_session, method, region):
    assert capture_request(LambdaSession(), method, region) == capture_request(full_session, method, region)


def test_error_keeps_its_modeled_fields():
    body = b'{"__type": "ConditionalCheckFailedException", "Item": {"body": {"B": "YQ=="}}}'

    with pytest.raises(ClientError) as exception_info:
        call_with_response("transact_write_items", 400, body)

    assert exception_info.value.response["Item"] == {"body": {"B": b"a"}}


def test_other_services_and_operations_are_omitted():
    session = LambdaSession()

    assert session.get_available_services() == SERVICES
    assert "sts" not in session.get_data("endpoints")["partitions"][0]["services"]
    assert session.get_service_model("sqs").operation_names == ["SendMessage"]
