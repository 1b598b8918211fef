"""A mistyped value in `hookwell.toml` gets one line that says what to write."""

import pytest

from hookwell.config import load_config
from hookwell.config.errors import ConfigError

SOURCE = '[sources.in]\nprovider = "token"\n'
VALID_SOURCE = SOURCE + 'id = "id"\n'


@pytest.mark.parametrize(
    ("toml", "expected"),
    [
        ("", "sources: add a table such as [sources.stripe]"),
        (VALID_SOURCE + "tenant_selector = true", "tenant_selector.0: True is not a selector"),
        (VALID_SOURCE + 'tenants = "account"', 'write tenant_selector = "account"'),
        (VALID_SOURCE + "previous_tenancy = false", "write a table, as in [{ tenants = false }]"),
        (VALID_SOURCE + "previous_tenancy = [{ tenant = true }]", "did you mean 'tenants'?"),
        (VALID_SOURCE + 'methods = "POST"', "sources.in.methods: write a list"),
        (VALID_SOURCE + "tolerance = true", "tolerance must be a number"),
        (VALID_SOURCE + "retry_period = -1", "retry_period must be 0 or more seconds"),
        (SOURCE + 'id = "None"', 'write id = "none"'),
        ("kms_key = []\n" + VALID_SOURCE, "kms_key: write true or false, or a string"),
        ("peak_events_per_second = true\n" + VALID_SOURCE, "peak_events_per_second: write a number"),
        ("retry_delays = [1, true]\n" + VALID_SOURCE, "retry_delays: write a number"),
        ("processor.environment.PORT = 8080\n" + VALID_SOURCE, "PORT: write a string, in quotes"),
        ("responders.provisioned_concurency = 2\n" + VALID_SOURCE, "did you mean 'provisioned_concurrency'?"),
        ('lanes.bulk = { takes = "in", memroy = 128 }\n' + VALID_SOURCE, "did you mean 'memory'?"),
        ('standby = { region = "eu-west-1", kms = true }\n' + VALID_SOURCE, "standby.kms: unknown key; "),
    ],
)
def test_error_names_the_key_and_the_remedy(tmp_path, toml, expected):
    (path := tmp_path / "hookwell.toml").write_text(toml)

    with pytest.raises(ConfigError) as error:
        load_config(path)

    [line] = str(error.value).splitlines()
    assert expected in line
