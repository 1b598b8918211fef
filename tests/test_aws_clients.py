"""Tests run with the client settings of the deployed functions, and still detect invalid parameters."""

import pytest
from botocore.exceptions import EndpointConnectionError, ParamValidationError

from tests.support import make_config, make_recording_app


@pytest.fixture
def pipeline(make_pipeline):
    return make_pipeline(make_recording_app()[0], make_config())


def test_invalid_parameter_is_sent_as_when_deployed_and_recorded(pipeline, parameter_errors):
    pipeline.aws.sqs.send_message(QueueUrl=pipeline.resources.queue_url, MessageBody="{}", DelaySeconds=1.5)

    assert parameter_errors.pop().startswith("SendMessage: Invalid type for parameter DelaySeconds")


def test_invalid_dynamodb_parameter_is_not_rejected_by_the_client(pipeline, parameter_errors):
    pipeline.aws.dynamodb.scan(TableName=pipeline.resources.table, ConsistentRead=1)

    assert parameter_errors.pop().startswith("Scan: Invalid type for parameter ConsistentRead")


def test_call_is_retried_without_the_informational_retry_headers(pipeline):
    requests = []

    def fail_first_request(request, **_):
        requests.append(request)
        if len(requests) == 1:
            raise EndpointConnectionError(endpoint_url=request.url)

    pipeline.aws.sqs.meta.events.register_first("before-send.sqs.SendMessage", fail_first_request)
    pipeline.aws.sqs.send_message(QueueUrl=pipeline.resources.queue_url, MessageBody="{}")

    assert ["amz-sdk-request" in request.headers for request in requests] == [False, False]


def test_invalid_transaction_is_rejected_before_it_is_sent(pipeline):
    with pytest.raises(ParamValidationError, match="TableName"):
        pipeline.aws.dynamodb.transact_write_items(TransactItems=[{"Put": {"Item": {"pk": {"S": "key"}}}}])
