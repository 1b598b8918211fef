import json
from dataclasses import replace

import pytest
import stripe

from hookwell.domain.json_numbers import ParsedFloat
from hookwell.domain.record import Status
from hookwell.ingest.event_parser import parse_events
from hookwell.operations.backfill import Backfill
from hookwell.providers import Secret
from tests.operations.denial import deny_calls
from tests.operations.provider_apis import TOKEN, serve
from tests.operations.terminal import TOML

REPO = ("--repo", "acme/shop")


def with_source(name, setting):
    toml = TOML.replace(f'provider = "{name}"', f'provider = "{name}"\n{setting}')
    return pytest.mark.parametrize("toml", [toml], ids=[setting])


@pytest.fixture
def api(pipeline):
    with serve() as server:
        source_url = pipeline.settings.sources["github"].get_url(pipeline.resources.url)
        server.hooks = [{"id": id, "config": {"url": source_url if id == 7 else "other"}} for id in (5, 6, 7)]
        yield server


@pytest.fixture
def backfill(pipeline, hookwell, api, monkeypatch):
    monkeypatch.setenv("STRIPE_API_KEY", TOKEN)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)

    def run(*arguments, url=api.url, **stdin):
        result = hookwell("backfill", *arguments, "--api-url", url, **stdin)
        assert "hunter2" not in result.out + result.err
        pipeline.process()
        return result

    return run


@pytest.fixture
def add_undelivered_payment(pipeline, api):
    def add_undelivered(id, type="invoice.paid", **fields):
        pipeline.clock.sleep(1)
        api.add_event(pipeline.compose("stripe", type, id=id), **fields)

    return add_undelivered


@pytest.fixture
def add_undelivered_push(pipeline, api):
    def add_undelivered(id, type="push", **sample):
        pipeline.clock.sleep(1)
        return api.add_delivery(
            pipeline.sign("github", pipeline.compose("github", type, id=id, **sample)), 502
        )

    return add_undelivered


def get_stored_ids(pipeline):
    return sorted(record.id for record in pipeline.events())


def test_a_github_delivery_that_got_a_502_is_recovered_once(
    pipeline, shop, api, backfill, add_undelivered_push
):
    api.add_delivery(pipeline.deliver("github", "push", id="before").request, 200)
    undelivered = add_undelivered_push("lost")
    add_undelivered_push("lost")  # a redelivery, which failed as well
    add_undelivered_push("unhandled", "issues.opened")
    api.add_delivery(pipeline.deliver("github", "push", id="after").request, 200)

    assert "Recovered 1 event." in backfill("github", *REPO, "--yes").out
    assert len([path for path in api.paths if "/deliveries/" in path]) == 1
    assert "Nothing to backfill." in backfill("github", *REPO, "--yes").out
    redelivery = pipeline.deliver("github", "push", id="lost")

    assert shop.runs == [("build", "before"), ("build", "after"), ("build", "lost")]
    content = pipeline.store.payloads.open(redelivery.record)
    assert content.payload.data == undelivered["request"]["payload"]
    assert not [name for name in content.headers if "signature" in name or name == "authorization"]


@pytest.mark.parametrize("owner_options", [["--org", "acme"], ["--app"], [*REPO, "--hook", 7]])
def test_each_kind_of_github_webhook_is_found(pipeline, backfill, add_undelivered_push, owner_options):
    add_undelivered_push("lost")
    backfill("github", *owner_options, "--yes")
    assert get_stored_ids(pipeline) == ["lost"]


def test_github_is_paged_no_further_back_than_the_first_deploy(pipeline, api, backfill, add_undelivered_push):
    for index in range(9):
        add_undelivered_push(f"old-{index}")["delivered_at"] = "2020-01-01T00:00:00Z"
    add_undelivered_push("without-payload")["request"]["payload"] = None
    add_undelivered_push("lost")
    assert "1 whose payload" in backfill("github", *REPO, "--yes").out
    assert get_stored_ids(pipeline) == ["lost"]
    assert sum(path.endswith("/deliveries") for path in api.paths) == 2


def test_stripe_gives_handled_types_since_the_first_deploy(
    pipeline, shop, api, backfill, add_undelivered_payment, pay
):
    add_undelivered_payment("evt_before_deploy", created=int(pipeline.clock.now()) - 3600)
    api.add_event(pay("evt_arrived", "invoice.payment_failed").request)
    for id in ("evt_c", "evt_b", "evt_a"):
        add_undelivered_payment(id, "invoice.payment_failed")
    add_undelivered_payment("evt_unhandled", "charge.refunded")

    assert "3 events would be stored" in backfill("stripe", "--dry-run").out
    assert (backfill("stripe").code, get_stored_ids(pipeline)) == (1, ["evt_arrived"])
    backfill("stripe", "--yes")
    assert [id for _, id in shop.runs] == ["evt_arrived", "evt_c", "evt_b", "evt_a"]

    backfill("stripe", "--yes", "--since", "2h", "--type", "*")
    assert {"evt_before_deploy", "evt_unhandled"} < set(get_stored_ids(pipeline))


def test_stripes_own_client_reads_the_test_server_alike(pipeline, api, backfill, add_undelivered_payment):
    for index in range(5):
        add_undelivered_payment(f"evt_{index}")
    client = stripe.StripeClient(TOKEN, base_addresses={"api": api.url})
    listed = client.v1.events.list({"created": {"gte": 0, "lte": int(pipeline.clock.now())}})
    backfill("stripe", "--yes", "--trust-key")
    assert sorted(event.id for event in listed.auto_paging_iter()) == get_stored_ids(pipeline) != []


def test_an_event_that_is_dead_lettered_after_the_plan_is_not_requeued(
    shop, backfill, add_undelivered_payment, pay, monkeypatch
):
    add_undelivered_payment("evt_1")
    run, concurrent_deliveries = Backfill.run, []

    def run_after_failed_delivery(*arguments):
        shop.broken.add("bill")
        concurrent_deliveries.append(pay("evt_1"))
        shop.broken.clear()
        return run(*arguments)

    monkeypatch.setattr(Backfill, "run", run_after_failed_delivery)
    assert "1 arrived since" in backfill("stripe", "--yes", "--trust-key").out
    assert concurrent_deliveries[0].status is Status.DEAD


def test_a_key_for_another_account_or_mode_is_rejected(pipeline, backfill, add_undelivered_payment, pay):
    pay("evt_live")
    add_undelivered_payment("evt_sandbox")
    assert "same account and mode" in backfill("stripe", "--yes").error
    assert get_stored_ids(pipeline) == ["evt_live"]
    assert backfill("stripe", "--yes", "--trust-key").code == 0


def test_a_key_that_no_recent_event_can_confirm_is_rejected(pipeline, backfill, add_undelivered_payment):
    add_undelivered_payment("evt_sandbox")
    assert "--trust-key" in backfill("stripe", "--yes").error
    assert get_stored_ids(pipeline) == []


def test_a_recovered_event_that_sqs_did_not_accept_is_a_warning(backfill, add_undelivered_payment):
    add_undelivered_payment("evt_1")
    with deny_calls("SendMessageBatch"):
        result = backfill("stripe", "--yes", "--trust-key")
    assert "Recovered 1 event." in result.out
    assert "1 event could not be enqueued" in result.err


def test_a_connect_source_takes_only_a_connected_accounts_events(
    pipeline, api, backfill, add_undelivered_payment
):
    add_undelivered_payment("evt_arrived", account="acct_1")
    pipeline.deliver("stripe", body=json.dumps(api.events[0]).encode())
    add_undelivered_payment("evt_platform")
    add_undelivered_payment("evt_connected", account="acct_2")
    assert "--account" in backfill("stripe", "--yes").error
    backfill("stripe", "--yes", "--account", "acct_2")
    assert get_stored_ids(pipeline) == ["evt_arrived", "evt_connected"]


@with_source("stripe", 'ignore = "*.payment_failed"\nkeep = "data.object.id"')
def test_the_sources_ignore_and_keep_apply(pipeline, backfill, add_undelivered_payment):
    add_undelivered_payment("evt_ignored", "invoice.payment_failed")
    add_undelivered_payment("evt_kept", data={"object": {"id": "in_1", "email": "a@example.com"}})
    backfill("stripe", "--yes", "--trust-key")
    [record] = pipeline.events()
    assert pipeline.store.payloads.open(record).payload.data == {"data": {"object": {"id": "in_1"}}}


@with_source("github", 'identity = "after"')
def test_the_sources_identity_applies(pipeline, backfill, add_undelivered_push):
    pipeline.deliver("github", "push", id="first", data={"after": "abc"})
    add_undelivered_push("second", data={"after": "abc"})
    add_undelivered_push("third", data={"after": "def"})
    add_undelivered_push("fourth", data={"after": None})
    backfill("github", *REPO, "--yes")
    assert get_stored_ids(pipeline) == ["abc", "def"]


@with_source("github", 'identity = "digest"')
def test_an_identity_of_exact_bytes_cannot_be_backfilled(backfill):
    assert "would be doubled" in backfill("github", *REPO, "--yes").error


@pytest.mark.parametrize(
    ("status", "headers", "message", "delay"),
    [
        (429, {}, "", 0.5),
        (503, {}, "", 0.5),
        (400, {"stripe-should-retry": "true"}, "", 0.5),
        (403, {"retry-after": 30}, "", 30),
        (403, {}, "You have exceeded a secondary rate limit", 60),
        (403, {"x-ratelimit-remaining": 0}, "", 900),
    ],
)
def test_rate_limit_delays_are_obeyed(
    pipeline, api, backfill, add_undelivered_push, status, headers, message, delay
):
    add_undelivered_push("lost")
    started_at = pipeline.clock.now()
    api.injected_responses = [
        (status, headers | {"x-ratelimit-reset": int(started_at) + 900}, {"message": message})
    ]
    backfill("github", "--app", "--yes")
    assert delay <= pipeline.clock.now() - started_at < delay + 2
    assert get_stored_ids(pipeline) == ["lost"]


@pytest.mark.parametrize(
    ("response", "cause", "call_count"),
    [
        ((429, {}, {"error": {"message": "Too many"}}), "returned 429 for /v1/events: Too many", 7),
        ((500, {"stripe-should-retry": "false"}, None), "returned 500", 1),
        ((403, {}, {"error": {"message": f"{TOKEN} lacks a right"}}), "[token] lacks a right", 1),
        ((302, {"location": "/elsewhere"}, None), "returned 302", 1),
        ((200, {}, {"data": "hunter2"}), "unexpected format", 1),
    ],
)
def test_a_failing_api_is_one_line(api, backfill, response, cause, call_count):
    api.injected_responses = [response] * 20
    assert cause in backfill("stripe", "--yes", "--trust-key").error
    assert api.paths == ["/v1/events"] * call_count


def test_retries_back_off_exponentially(pipeline, api, backfill):
    api.injected_responses = [(503, {}, None)] * 20
    started_at = pipeline.clock.now()
    assert "returned 503" in backfill("stripe", "--yes", "--trust-key").error
    assert pipeline.clock.now() - started_at == pytest.approx(0.5 + 1 + 2 + 4 + 8 + 16, abs=0.1)


def test_a_delay_of_more_than_an_hour_is_an_error(api, backfill):
    api.injected_responses = [(429, {"retry-after": 4000}, None)]
    assert "returned 429" in backfill("stripe", "--yes", "--trust-key").error
    assert api.paths == ["/v1/events"]


def test_a_dropped_connection_is_retried_six_times(api, backfill):
    api.injected_responses = [None] * 20
    assert "cannot be reached" in backfill("stripe", "--yes", "--trust-key").error
    assert api.paths == ["/v1/events"] * 7


def test_a_tls_error_is_not_retried(api, backfill):
    result = backfill("stripe", "--yes", "--trust-key", url=api.url.replace("http", "https"))
    assert "cannot be reached" in result.error
    assert "Retrying" not in result.err


@pytest.mark.parametrize("arguments", [["github", "--app"], ["stripe", "--trust-key"]])
def test_every_digit_of_a_number_is_stored(
    pipeline, backfill, add_undelivered_push, add_undelivered_payment, arguments
):
    numbers = "[10.50,1.000000000000000001,1e400,12345678901234567890123]"
    data = json.loads(numbers, parse_float=ParsedFloat)
    add_undelivered_push("lost")["request"]["payload"]["numbers"] = data
    add_undelivered_payment("evt_lost", numbers=data)
    backfill(*arguments, "--yes")
    [record] = pipeline.events()
    assert f'"numbers":{numbers}' in pipeline.store.payloads.open(record).payload.body.decode()


def test_the_token_is_asked_for_and_never_shown(backfill, monkeypatch):
    monkeypatch.delenv("STRIPE_API_KEY")
    assert "set STRIPE_API_KEY" in backfill("stripe").error
    assert "does not accept the API token" in backfill("stripe", "--trust-key", typed="wrong-hunter2\n").error
    assert "copy it again" in backfill("stripe", "--trust-key", typed="hunter2 \x01\n").error
    assert backfill("stripe", "--trust-key", typed=f"{TOKEN}\n").code == 0


def test_invalid_arguments_are_named(api, backfill):
    assert "one of --repo" in backfill("github").error
    assert "one of --repo" in backfill("github", "--repo", "shop").error
    assert "must start with https://" in backfill("stripe", url=api.url.replace("http", "ftp")).error
    assert "may read its webhooks" in backfill("github", "--repo", "acme/none").error
    api.hooks.pop()
    assert "one of 5, 6, pass --hook" in backfill("github", *REPO).error


@with_source("github", "tenants = true")
def test_backfill_recovers_the_events_of_one_tenant(pipeline, api, backfill):
    api.hooks = [{"id": 7, "config": {"url": pipeline.tenants.add("github", "acme", "key").url}}]
    pipeline.clock.sleep(1)
    api.add_delivery(pipeline.deliver("github", "push", id="delivered", tenant="acme").request, 200)
    api.add_delivery(pipeline.deliver("github", "push", id="lost", tenant="other").request, 502)
    pipeline.clock.sleep(1)

    assert "Recovered 1 event" in backfill("github", "--tenant", "acme", *REPO, "--yes").out
    assert sorted(str(record.key) for record in pipeline.events()) == [
        "github/acme#delivered",
        "github/acme#lost",
        "github/other#lost",
    ]


@with_source("github", 'tenant_selector = "installation.id"')
def test_backfill_selects_the_tenant_as_ingest_does(pipeline, api, backfill, add_undelivered_push):
    api.add_delivery(pipeline.deliver("github", "push", id="delivered", tenant="1").request, 200)
    add_undelivered_push("lost", tenant="2")

    assert "Recovered 1 event" in backfill("github", *REPO, "--yes").out
    assert sorted(str(record.key) for record in pipeline.events()) == ["github/1#delivered", "github/2#lost"]


@with_source("github", 'tenants = true\nprevious_tenancy = [{ tenants = false, tenant_ids = ["acme"] }]')
def test_the_plan_omits_an_event_that_is_stored_under_a_previous_tenancy(pipeline, api, backfill):
    earlier, lost = (pipeline.compose("github", "push", id=id, tenant="acme") for id in ("earlier", "lost"))
    source = replace(pipeline.settings.sources["github"], tenants=False, previous_tenancy=())
    [event] = parse_events(source, source.load_provider(), earlier, Secret({}))
    pipeline.store.events.claim(event)
    pipeline.tenants.add("github", "acme", "key")
    api.add_delivery(earlier, 200)
    api.add_delivery(lost, 502)

    output = backfill("github", "--tenant", "acme", "--app", "--dry-run").out

    assert "1 already stored" in output
    assert "1 event would be stored" in output
