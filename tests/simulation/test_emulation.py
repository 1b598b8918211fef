"""The shortcuts through botocore and moto give the responses that the unmodified libraries give."""

import time
from copy import deepcopy
from functools import cache
from unittest.mock import patch
from uuid import UUID

import pytest
import time_machine
from botocore.exceptions import ClientError
from moto import mock_aws
from moto.moto_api._internal import mock_random

from hookwell.aws.clients import AwsClients
from hookwell.local.clients import create_session
from hookwell.local.emulator import emulate_aws
from tests.simulation.direct_clients import DirectClients
from tests.simulation.simulator import PROVISIONED_STACKS, SHARED_AWS
from tests.simulation.test_crash_points import run_path

KEY = {"pk": {"S": "a"}}
ITEM = KEY | {
    "number": {"N": "1.50"},
    "empty": {"S": ""},
    "binary": {"B": b"\x00\xff"},
    "flag": {"BOOL": False},
    "nothing": {"NULL": True},
    "tags": {"SS": ["x"]},
    "blobs": {"BS": [b"\x01"]},
    "entries": {"L": [{"N": "1"}, {"M": {"S": {"B": b"\x02"}}}, {"L": []}]},
    "fields": {"M": {"N": {"S": "one"}, "inner": {"M": {}}}},
}
NAMES = {"#n": "number", "#e": "entries", "#f": "fields"}
VALUES = {":one": {"N": "1"}, ":list": {"L": [{"S": "z"}]}, ":tags": {"SS": ["x"]}, ":text": {"S": "t"}}
UPDATES = [
    "SET #n = #n + :one",
    "SET #n = #n + :one",  # a cached syntax tree is unchanged by its first use
    "SET #e = list_append(#e, :list), #f.added = if_not_exists(absent, :text) REMOVE flag",
    "REMOVE #e[0], #e[2] ADD #n :one DELETE tags :tags",
    "SET #f = :text, #f = :one",
    "SET #n = :one SET other = :one",
    "SET #n = absent + :one",
    "SET #n = :text + :one",
    "SET pk = :text",
    "SET pk = :text",  # a check that failed is not cached
    "SET = :one",
]


def build_update(expression, **parameters):
    for name, placeholders in {
        "ExpressionAttributeNames": NAMES,
        "ExpressionAttributeValues": VALUES,
    }.items():
        if used := {
            placeholder: value for placeholder, value in placeholders.items() if placeholder in expression
        }:
            parameters[name] = used
    return {"Key": KEY, "UpdateExpression": expression, **parameters}


def list_edge_case_calls():
    update = build_update("SET #n = :one", TableName="items")
    failing_check = {
        "TableName": "items",
        "Key": {"pk": {"S": "b"}},
        "ConditionExpression": "attribute_exists(pk)",
    }
    schema = {
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": "pk", "AttributeType": "S"}],
    }
    conflict = {
        "ConditionExpression": "attribute_not_exists(pk)",
        "ReturnValuesOnConditionCheckFailure": "ALL_OLD",
    }
    table_calls = [
        ("GetItem", {"Key": KEY}),
        ("CreateTable", schema),
        ("PutItem", {"Item": ITEM}),
        ("PutItem", {"Item": KEY, **conflict}),
        ("PutItem", {"Item": {"pk": {"S": "fits"}, "text": {"S": "x" * 404_000}}}),
        ("PutItem", {"Item": {"pk": {"S": "too large"}, "text": {"S": "x" * 405_000}}}),
        ("GetItem", {"Key": KEY}),
        *(("UpdateItem", build_update(expression, ReturnValues="ALL_NEW")) for expression in UPDATES),
    ]
    calls = [
        *((operation, {"TableName": "items", **parameters}) for operation, parameters in table_calls),
        ("TransactWriteItems", {"TransactItems": [{"Update": update}, {"ConditionCheck": failing_check}]}),
        ("Scan", {"TableName": "items"}),
    ]
    return [(1_800_000_000, "dynamodb", *call) for call in calls]


def record_calls(path_name):
    """Return the time, service, operation and parameters of each call of a path in `test_crash_points`."""
    calls = []

    def record_calls_of(service):
        client = SHARED_AWS.get_client(service)
        make_api_call = client._make_api_call

        def record_call(operation, parameters):
            calls.append((time.time(), service, operation, deepcopy(parameters)))
            mock_random.seed(len(calls))
            return make_api_call(operation, parameters)

        return patch.object(client, "_make_api_call", record_call)

    PROVISIONED_STACKS.clear()
    with record_calls_of("dynamodb"), record_calls_of("sqs"), record_calls_of("secretsmanager"):
        run_path(path_name, {})
    return calls


def replay_calls(aws, calls):
    responses = []
    for seed, (timestamp, service, operation, parameters) in enumerate(calls, 1):
        mock_random.seed(seed)  # for the ids and receipt handles
        with time_machine.travel(timestamp, tick=False), patch("uuid.uuid4", return_value=UUID(int=seed)):
            try:
                response = aws.get_client(service)._make_api_call(operation, deepcopy(parameters))
            except ClientError as error:
                status = error.response["ResponseMetadata"]["HTTPStatusCode"]
                response = error.response | {"class": type(error).__name__, "status": status}
        responses.append((operation, response | {"ResponseMetadata": None}))
    mock_random.seed()
    return responses


@cache
def get_expected_responses(name):
    calls = list_edge_case_calls() if name == "edge cases" else record_calls(name)
    with mock_aws():
        return calls, replay_calls(AwsClients(create_session()), calls)


@pytest.mark.parametrize("clients_class", [AwsClients, DirectClients])
@pytest.mark.parametrize(
    "name", ["edge cases", "ordered", "requeued by redrive", "restored steps", "tenants"]
)
def test_responses_equal_those_of_unmodified_libraries(name, clients_class):
    calls, expected_responses = get_expected_responses(name)

    with emulate_aws():
        responses = replay_calls(clients_class(create_session()), calls)

    assert len(responses) > 10
    for response, expected_response in zip(responses, expected_responses, strict=True):
        assert response == expected_response
