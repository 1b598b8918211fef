"""Clients whose item and message operations call moto's handlers without encoding a request or a response.

The simulation makes some 300,000 calls. botocore still validates their parameters, and moto still executes
them. `test_emulation.py` checks that the responses equal those of an unmodified botocore and moto.
"""

from functools import partial
from typing import override

from botocore.parsers import create_parser

from hookwell.aws.clients import AwsClients
from hookwell.local.direct_routing import Route, create_handler

DIRECT_OPERATIONS = {
    *("GetItem", "PutItem", "UpdateItem", "DeleteItem", "Query", "Scan", "TransactWriteItems"),
    *("SendMessage", "SendMessageBatch", "ReceiveMessage", "DeleteMessageBatch"),
    *("CreateQueue", "CreateSecret"),
}


class DirectClients(AwsClients):
    """For one thread at a time, inside `emulate_aws`."""

    @override
    def _create_client(self, service):
        client = super()._create_client(service)
        client._make_api_call = partial(_call_directly, client)
        return client


def _call_directly(client, operation, parameters):
    if operation not in DIRECT_OPERATIONS:
        return type(client)._make_api_call(client, operation, parameters)
    service_model = client.meta.service_model
    model = service_model.operation_model(operation)
    parameters = client._emit_api_params(parameters, model, {"client_config": client.meta.config})
    route = Route(
        service_model.service_name, client.meta.region_name, operation, f"{client.meta.endpoint_url}/"
    )
    handler, results = create_handler(route, _copy_value(parameters)), []

    def keep_result(action_result):
        if isinstance(action_result.result, Exception):
            return type(handler).serialized(handler, action_result)
        results.append(action_result.result or {})
        return 200, {}, ""

    handler.serialized = keep_result
    status, headers, body = handler.call_action()
    del handler.serialized
    if not results:
        raise _parse_error(
            client, operation, {"status_code": status, "headers": headers, "body": body.encode()}
        )
    members = model.output_shape.members
    return _copy_value({name: value for name, value in results[0].items() if name in members})


def _copy_value(value):
    if isinstance(value, dict):
        return {
            name: member if type(member) is str else _copy_value(member)
            for name, member in value.items()
            if member is not None
        }
    return [_copy_value(member) for member in value] if isinstance(value, list | tuple) else value


def _parse_error(client, operation, response):
    parser, service_model = create_parser("json"), client.meta.service_model
    error = parser.parse(response, None)
    client._endpoint._add_modeled_error_fields(
        response, error, service_model.operation_model(operation), parser
    )
    return client.exceptions.from_code(error["Error"]["Code"])(error, operation)
