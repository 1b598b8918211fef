import threading
from dataclasses import replace

import pytest

from hookwell.aws import cold_start
from hookwell.aws.cold_start import WarmUp
from hookwell.aws.secret_cache import SECRET_CACHE_SECONDS, SecretCache
from hookwell.ingest.warm_up import start_warm_up_calls
from tests.support import inject_aws_errors, record_aws_calls, register_botocore_hook


@pytest.fixture(autouse=True)
def run_as_lambda(pipeline, monkeypatch):
    """Set the variable after the pipeline has isolated the environment."""
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "test")
    monkeypatch.setattr(cold_start, "MAX_WARM_UP_WAIT_SECONDS", 60)


@pytest.fixture
def runtime(pipeline):
    pipeline.set_secret("stripe", "old")
    return pipeline.get_runtime("ingest")


@pytest.fixture
def secrets(runtime):
    return SecretCache(runtime.aws, runtime.clock)


def warm_up_ingest(runtime, secrets):
    with WarmUp() as warm_up:
        start_warm_up_calls(warm_up, runtime.aws, secrets, runtime.settings, runtime.resources)


def get_secret_texts(runtime, secrets):
    return [secret.text for secret in secrets.get(runtime.resources.get_secret_name("stripe"))]


def test_prefetched_secret_needs_no_call(pipeline, runtime, secrets):
    warm_up_ingest(runtime, secrets)
    calls = record_aws_calls(pipeline, "ingest")

    assert get_secret_texts(runtime, secrets) == ["old"]
    assert calls == []


def test_failures_are_neither_raised_nor_cached(pipeline, runtime, secrets):
    failing_operations = inject_aws_errors(
        pipeline, "ingest", "GetSecretValue", "GetItem", "GetQueueAttributes"
    )
    warm_up_ingest(runtime, secrets)
    failing_operations.clear()

    assert get_secret_texts(runtime, secrets) == ["old"]


def test_secret_expires_on_time_if_the_process_was_frozen_during_the_read(pipeline, runtime, secrets):
    freezes = [SECRET_CACHE_SECONDS]
    register_botocore_hook(
        pipeline, "ingest", "after-call", lambda **_: freezes and pipeline.clock.sleep(freezes.pop())
    )
    secrets.prefetch(runtime.resources.get_secret_name("stripe"))
    pipeline.set_secret("stripe", "new")

    assert get_secret_texts(runtime, secrets) == ["new"]


def test_only_three_secrets_are_read(pipeline, runtime, secrets):
    sources = dict.fromkeys("abcde", runtime.settings.sources["stripe"])
    calls = record_aws_calls(pipeline, "ingest")

    warm_up_ingest(replace(runtime, settings=replace(runtime.settings, sources=sources)), secrets)

    assert sorted(calls) == ["GetItem", "GetQueueAttributes", *["GetSecretValue"] * 3]


def test_standby_reads_only_secrets(pipeline, runtime, secrets):
    calls = record_aws_calls(pipeline, "ingest")

    warm_up_ingest(replace(runtime, resources=replace(runtime.resources, queue_url="")), secrets)

    assert set(calls) == {"GetSecretValue"}


def test_initialization_does_not_wait_for_a_call_that_hangs(monkeypatch):
    monkeypatch.setattr(cold_start, "MAX_WARM_UP_WAIT_SECONDS", 0)
    release, results = threading.Event(), []

    with WarmUp() as warm_up:
        warm_up.start_call(lambda: results.append(release.wait(10)))

    assert results == []
    release.set()
