"""The key that encrypts the secrets that handshakes offer."""

import pytest

from tests.infra.policies import is_allowed
from tests.infra.stacks import ACCOUNT, REGION, synthesize

NAME = "hookwell/hookwell/_offer-key"
NOTION = '[sources.notion]\nprovider = "notion"\n'


@pytest.mark.parametrize(
    ("toml", "expected_names"), [("", []), (NOTION + "tenants = true", []), (NOTION, [NAME])]
)
def test_key_exists_only_if_a_source_can_receive_an_offer(toml, expected_names):
    secrets = synthesize(toml).list_properties("SecretsManager::Secret")

    assert [secret["Name"] for secret in secrets if "GenerateSecretString" in secret] == expected_names


def test_ingest_can_read_the_key_and_the_processor_cannot():
    template = synthesize(NOTION)
    arn = f"arn:aws:secretsmanager:{REGION}:{ACCOUNT}:secret:{NAME}-AbCdEf"

    assert [
        is_allowed(template, template.list_statements(function), "secretsmanager:GetSecretValue", arn)
        for function in (template.receiver.ingest, template.receiver.processor)
    ] == [True, False]
