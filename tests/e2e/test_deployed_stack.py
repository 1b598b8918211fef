import json
import os
import time
from decimal import Decimal
from hashlib import sha256
from io import BytesIO
from stat import S_IMODE
from zipfile import ZipFile

import pytest

from hookwell.config.settings import Source
from hookwell.domain.keys import EventKey
from hookwell.providers.common.secret import format_secrets
from hookwell.providers.samples import compose
from hookwell.store.items import to_key
from tests.e2e.emulator import ACCOUNT, REGION, wait_until

pytestmark = pytest.mark.e2e

COUNTING_HANDLER = """
@app.on("mail", "*")
def count_runs(event):
    key = {"pk": event.id, "sk": "runs"}
    shop.update_item(Key=key, UpdateExpression="ADD runs :one", ExpressionAttributeValues={":one": 1})
"""


def assert_handled_unchanged(deployment, source, event_type, event_id, **sample):
    request = deployment.build_signed_request(source, event_type, event_id, **sample)

    assert deployment.post(source, request).status_code == 200
    assert deployment.wait_for_handler(event_id) == sha256(request.body).hexdigest()
    wait_until(lambda: deployment.get_status(source, event_id) == "completed", f"{event_id} to complete")


def test_signed_event_reaches_its_handler_unchanged(deployed):
    assert_handled_unchanged(deployed, "stripe", "invoice.paid", "evt_paid", data={"description": "Café ☕"})


def test_body_too_large_for_the_table_reaches_its_handler_unchanged(deployed):
    assert_handled_unchanged(deployed, "github", "push", "large", data={"filler": os.urandom(500_000).hex()})


def test_stepped_handler_resumes_after_a_sleep_with_its_stored_result(deployed):
    event_id = deployed.send("stripe", "checkout.session.completed")
    received_prefix = deployed.wait_for_handler(event_id)
    wait_until(lambda: deployed.get_status("stripe", event_id) == "completed", f"{event_id} to complete")

    [details] = deployed.run_json_command("events", "show", event_id)
    assert [entry["outcome"] for entry in details["timeline"]] == ["sleeping", "done"]
    assert [step["name"] for step in details["steps"]] == ["charge", "wait"]
    assert details["steps"][0]["result"][:64] == received_prefix
    key = {"pk": {"S": event_id}, "sk": {"S": "counts"}}
    counts = deployed.create_client("dynamodb").get_item(TableName=f"{deployed.name}-shop", Key=key)["Item"]
    assert (counts["inside"], counts["outside"]) == ({"N": "1"}, {"N": "1"})


def test_event_whose_handler_keeps_failing_reaches_the_dlq(deployed):
    event_id = deployed.send("stripe", "invoice.payment_failed")
    sqs, dlq = deployed.create_client("sqs"), deployed.resources.dlq_url

    def is_in_dlq():
        response = sqs.receive_message(QueueUrl=dlq, MaxNumberOfMessages=10, VisibilityTimeout=0)
        return event_id in json.dumps(response.get("Messages", []))

    wait_until(is_in_dlq, "the dead letter")
    assert deployed.get_status("stripe", event_id) == "dead"


def test_responder_uses_the_processors_grant_and_its_response_is_final(deployed):
    def post(event_id, subject):
        request = deployed.build_signed_request("stripe", "custom.request", event_id, data={"id": subject})
        return deployed.post("stripe", request)

    item = {"pk": {"S": "known"}, "sk": {"S": "color"}, "color": {"S": "red"}}
    deployed.create_client("dynamodb").put_item(TableName=f"{deployed.name}-shop", Item=item)
    response = post("evt_responded", "known")

    assert response.json()["color"] == "red"
    assert post("evt_responded", "known").text == response.text == deployed.wait_for_handler("evt_responded")
    assert post("evt_fallback", "unknown").json() == {"color": "none"}


def test_invalid_signature_and_unknown_source_are_rejected(deployed):
    invalid_request = deployed.build_signed_request(
        "stripe", "invoice.paid", "evt_forged", secret="whsec_guess"
    )

    assert deployed.post("stripe", invalid_request).status_code == 401
    assert deployed.post("nobody", invalid_request).status_code == 404


def test_custom_provider_that_extends_a_dynamically_imported_one_accepts_an_event(deployed):
    event_id = deployed.send("custom", "orders/create")

    wait_until(lambda: deployed.get_status("custom", event_id) == "unhandled", "the processor")


def test_uploaded_bundles_are_world_readable(deployed):
    s3, bucket = deployed.create_client("s3"), f"cdk-hnb659fds-assets-{ACCOUNT}-{REGION}"
    keys = [
        item["Key"] for item in s3.list_objects_v2(Bucket=bucket)["Contents"] if item["Key"].endswith(".zip")
    ]

    assert len(keys) >= 4
    for key in keys:
        with ZipFile(BytesIO(s3.get_object(Bucket=bucket, Key=key)["Body"].read())) as archive:
            assert {S_IMODE(entry.external_attr >> 16) for entry in archive.infolist()} <= {0o644, 0o755}


def test_firewall_is_enabled_only_after_its_new_urls_are_confirmed_and_keeps_the_secrets(create_deployment):
    deployment = create_deployment("guarded")
    deployment.deploy()
    assert (
        deployment.post(
            "stripe", deployment.build_signed_request("stripe", "invoice.paid", "evt_1")
        ).status_code
        == 503
    )
    deployment.set_secrets()
    before = deployment.resources

    deployment.configure("firewall = true\nkms_key = true")
    blocked_deploy = deployment.deploy(check=False)
    assert blocked_deploy.returncode
    assert "changes the public webhook URLs" in blocked_deploy.stderr
    assert deployment.resources == before

    deployment.deploy("--parameters", "PublicUrls=rest-api")
    assert deployment.resources.url != before.url
    assert_handled_unchanged(deployment, "stripe", "invoice.paid", "evt_2", data={"description": "Café ☕"})


def test_events_survive_destroy_and_a_new_stack_imports_them(create_deployment):
    deployment = create_deployment("adopted")
    deployment.deploy()
    deployment.set_secrets()
    deployment.wait_for_handler(deployment.send("stripe", "invoice.paid"))
    resources, dynamodb = deployment.resources, deployment.create_client("dynamodb")

    def list_stored_keys():
        return {item["pk"]["S"] for item in dynamodb.scan(TableName=resources.table)["Items"]}

    before = list_stored_keys()
    deployment.run_cdk("destroy", "--force")
    deployment.deploy("--import-existing-resources", "--method=prepare-change-set", "--change-set-name=plan")
    plan = deployment.create_client("cloudformation").describe_change_set(
        StackName="adopted", ChangeSetName="plan"
    )
    changes = [change["ResourceChange"] for change in plan["Changes"]]
    imported_ids = {change["PhysicalResourceId"] for change in changes if change["Action"] == "Import"}
    assert imported_ids == {resources.table, resources.bucket, "adopted-shop"}

    # ministack plans to import the bucket and then reports a name conflict, so only the tables are imported.
    deployment.create_client("s3").delete_bucket(Bucket=resources.bucket)
    deployment.deploy("--import-existing-resources")
    deployment.set_secrets()
    deployment.wait_for_handler(deployment.send("stripe", "invoice.paid"))

    assert before
    assert before < list_stored_keys()


def test_unfinished_events_survive_a_higher_and_then_a_lower_peak(deployed):
    dynamodb, table = deployed.create_client("dynamodb"), deployed.resources.table
    initial_physical_ids, event_ids = deployed.list_physical_ids(), []

    def send_events(count):
        for _ in range(count):
            event_ids.append(deployed.send("stripe", "invoice.paid", f"evt_peak_{len(event_ids)}"))

    def deploy_peak(peak):
        """Deploy `peak`, and return the target of each of the sweeper's schedules."""
        deployed.configure(f"peak_events_per_second = {peak}")
        deployed.deploy()
        assert initial_physical_ids.items() <= deployed.list_physical_ids().items()
        scheduler = deployed.create_client("scheduler")
        return [
            scheduler.get_schedule(Name=name)["Target"]
            for (type, logical_id), name in deployed.list_physical_ids().items()
            if type == "AWS::Scheduler::Schedule" and "Sweeper" in logical_id
        ]

    def get_item(event_id):
        return dynamodb.get_item(TableName=table, Key=to_key(EventKey("stripe", event_id)))["Item"]

    deployed.run("hookwell", "pause", "stripe")
    send_events(3)
    assert len(deploy_peak(4001)) == 16
    send_events(8)
    assert any(int(get_item(id)["open"]["S"].removeprefix("due#")) >= 16 for id in event_ids)
    sweeper_targets = deploy_peak(400)
    send_events(2)

    assert len(sweeper_targets) == 2
    listed_events = deployed.run_json_command("events", "list", "--status", "pending")
    assert set(event_ids) <= {event["id"] for event in listed_events}
    for event_id in event_ids:  # instead of waiting for them to become overdue
        dynamodb.update_item(
            TableName=table,
            Key=to_key(EventKey("stripe", event_id)),
            AttributeUpdates={"check": {"Value": {"N": "1"}}},
        )
    for target in sweeper_targets:
        response = deployed.create_client("lambda").invoke(
            FunctionName=target["Arn"], Payload=target["Input"]
        )
        assert "FunctionError" not in response
    # The sweeper makes `check` negative for a paused event.
    assert [id for id in event_ids if Decimal(get_item(id)["check"]["N"]) >= 0] == []

    deployed.run("hookwell", "resume", "stripe", "--yes")
    for event_id in event_ids:
        deployed.wait_for_handler(event_id)
    wait_until(lambda: {deployed.get_status("stripe", id) for id in event_ids} == {"completed"}, "completion")


def test_each_event_of_a_spooled_request_is_handled_once(create_deployment):
    deployment = create_deployment("batches")
    deployment.configure('sources.mail.provider = "sendgrid"')
    with (deployment.directory / "functions/handlers/__init__.py").open("a") as handlers_file:
        handlers_file.write(COUNTING_HANDLER)
    deployment.deploy()
    source = Source(name="mail", provider="sendgrid")
    secret = source.load_provider().generate_secret()
    deployment.create_client("secretsmanager").put_secret_value(
        SecretId=deployment.resources.get_secret_name("mail"), SecretString=format_secrets([secret])
    )
    event_ids = [f"mail_{index}" for index in range(150)]
    body = json.dumps(
        [{"sg_event_id": id, "event": "delivered", "timestamp": 1} for id in event_ids]
    ).encode()
    request = source.load_provider().sign(compose(source, now=time.time(), base_url="", body=body), secret)
    dynamodb = deployment.create_client("dynamodb")

    def read_run_counts():
        return {
            item["pk"]["S"]: item["runs"]["N"] for item in dynamodb.scan(TableName="batches-shop")["Items"]
        }

    def is_spool_empty():
        items = dynamodb.scan(TableName=deployment.resources.table, ProjectionExpression="pk")["Items"]
        return not any(item["pk"]["S"].startswith("_spool#") for item in items)

    for _ in range(2):  # the second request is a redelivery
        assert deployment.post("mail", request).status_code == 200
        # A scheduled sweep would leave the request alone for longer than this.
        wait_until(is_spool_empty, "the invocation that ingest starts", timeout_seconds=50)
        wait_until(lambda: len(read_run_counts()) == len(event_ids), "the handlers", timeout_seconds=120)

    assert read_run_counts() == dict.fromkeys(event_ids, "1")
