"""Events that were stored before a source's `tenants` or `tenant_selector` changed."""

import tomllib
from dataclasses import replace

import pytest
from pydantic import ValidationError

from hookwell import App, Reject
from hookwell.config.source import SourceConfig
from hookwell.config.tenancy_config import format_tenancy
from hookwell.local.provisioning import create_resources
from tests.standby.regions import Regions
from tests.support import record_aws_calls

PLAIN, URLS = {"tenants": False}, {"tenants": True}
BY_ACCOUNT, BY_ORG = {"tenant_selector": "account"}, {"tenant_selector": "org"}
BY_HEADER = {"tenant_selector": "header:x-shop"}
ACME = {"tenant_ids": ["acme"]}

each_change = pytest.mark.parametrize(
    ("before", "after", "options"),
    [
        (PLAIN, BY_ACCOUNT, {}),
        (BY_ACCOUNT, PLAIN, {}),
        (BY_ACCOUNT, BY_ORG, {}),
        (BY_HEADER, BY_ACCOUNT, {}),
        (PLAIN, URLS, ACME),
        (URLS, PLAIN, ACME),
        (URLS, BY_ORG, ACME),
    ],
    ids=["added", "removed", "changed", "header", "urls-on", "urls-off", "urls-to-selector"],
)


class Deployment:
    """A source whose events are about one subject, and whose handler calls `on_event`."""

    def __init__(self, make_pipeline, tenancy, **handler_options):
        self.handled, self.on_event, app = [], repr, App()

        @app.on("in", "*", **handler_options)
        def apply(event):
            self.on_event(event)
            self.handled.append((event.id, event.data["account"]))

        config = {"sources": {"in": {"provider": "stripe", **tenancy}}, "retry_delays": [30]}
        self.pipeline = make_pipeline(app, config)
        self._start_time = int(self.pipeline.clock.now())

    def deploy(self, tenancy, *previous):
        pipeline = self.pipeline
        source = SourceConfig(provider="stripe", previous_tenancy=list(previous), **tenancy)
        pipeline.settings = replace(pipeline.settings, sources={"in": source.to_settings("in")})
        create_resources(pipeline.aws, pipeline.settings, name=pipeline.resources.name, url="")
        pipeline.use(pipeline.app)

    def build_body(self, id, *, age=0, account="acme", type="invoice.paid"):
        fields = {"id": id, "type": type, "created": self._start_time - age, "account": account, "org": 7}
        return fields | {"data": {"object": {"id": "in_1"}}}

    def deliver(self, id, *, account="acme", process=True, **fields):
        tenant = account if self.pipeline.settings.sources["in"].tenants else None
        body = self.build_body(id, account=account, **fields)
        options = {"tenant": tenant, "headers": {"x-shop": "shop"}, "process": process}
        return self.pipeline.deliver("in", body=body, **options).report.outcome


@each_change
@pytest.mark.parametrize("is_archived", [False, True])
def test_redelivery_stays_a_duplicate(make_pipeline, before, after, options, is_archived):
    deployment = Deployment(make_pipeline, before)
    deployment.deliver("old")
    if is_archived:
        deployment.pipeline.archive()
    deployment.deploy(after, before | options)

    assert [deployment.deliver(id) for id in ("old", "new", "new")] == ["duplicate", "new", "duplicate"]
    assert [id for id, _ in deployment.handled] == ["old", "new"]


def test_each_of_several_previous_tenancies_applies(make_pipeline):
    deployment = Deployment(make_pipeline, PLAIN)
    deployment.deliver("first")
    deployment.deploy(BY_ACCOUNT, PLAIN)
    deployment.deliver("second")
    deployment.deploy(BY_ORG, PLAIN, BY_ACCOUNT)

    assert [deployment.deliver(id) for id in ("first", "second")] == ["duplicate"] * 2


@pytest.mark.parametrize(("after", "options"), [(BY_ACCOUNT, {}), (URLS, ACME)])
def test_equal_id_of_another_tenant_is_a_new_event(make_pipeline, after, options):
    deployment = Deployment(make_pipeline, PLAIN)
    deployment.deliver("1")
    deployment.deploy(after, PLAIN | options)

    assert deployment.deliver("1", account="globex") == "new"


def test_equal_id_of_an_archived_event_is_a_new_event_if_the_type_differs(make_pipeline):
    deployment = Deployment(make_pipeline, PLAIN)
    deployment.deliver("1")
    deployment.pipeline.archive()
    deployment.deploy(BY_ACCOUNT, PLAIN)

    assert deployment.deliver("1", account="globex", type="invoice.voided") == "new"


def test_redelivery_restarts_the_dead_event_under_its_previous_key(make_pipeline):
    def reject(event):
        raise Reject

    deployment = Deployment(make_pipeline, PLAIN)
    deployment.on_event = reject
    deployment.deliver("old")
    deployment.on_event = repr
    deployment.deploy(BY_ACCOUNT, PLAIN)

    assert deployment.deliver("old") == "revived"
    assert [(record.tenant, record.status) for record in deployment.pipeline.events()] == [
        (None, "completed")
    ]


def test_relay_recognizes_the_redelivery(make_pipeline):
    deployment = Deployment(make_pipeline, PLAIN)
    deployment.deliver("old")
    deployment.deploy(BY_ACCOUNT, PLAIN)
    deployment.pipeline.runtime = deployment.pipeline.get_runtime("operator")
    regions = Regions(deployment.pipeline)
    regions.deliver("in", body=deployment.build_body("old"))

    assert regions.relay().counts == {"duplicate": 1}


@each_change
@pytest.mark.parametrize("handler_options", [{"order": "latest"}, {"debounce": 1}], ids=["order", "debounce"])
def test_newest_event_wins_across_the_change(make_pipeline, before, after, options, handler_options):
    deployment = Deployment(make_pipeline, before, **handler_options)
    deployment.deliver("applied", age=30)
    deployment.pipeline.drain()
    deployment.on_event = lambda event: 1 / 0
    deployment.deliver("retried", age=20)
    deployment.pipeline.advance(5)
    deployment.on_event = repr
    deployment.deploy(after, before | options)
    for id, age in (("late", 40), ("newest", 10)):
        deployment.deliver(id, age=age)
        deployment.pipeline.advance(5)
    deployment.pipeline.drain()

    assert [id for id, _ in deployment.handled] == ["applied", "newest"]


def test_new_event_does_not_make_another_tenants_stale(make_pipeline):
    deployment = Deployment(make_pipeline, BY_ACCOUNT | {"previous_tenancy": PLAIN}, order="latest")
    deployment.deliver("newer")
    deployment.deliver("older", age=10, account="globex")

    assert deployment.handled == [("newer", "acme"), ("older", "globex")]


def test_event_waits_for_the_lock_of_one_that_predates_the_change(make_pipeline):
    deployment = Deployment(make_pipeline, PLAIN, order="latest")

    def deploy_while_running(event):
        deployment.on_event = repr
        deployment.deploy(BY_ACCOUNT, PLAIN)
        deployment.deliver("new")

    deployment.on_event = deploy_while_running
    deployment.deliver("old", age=10)
    deployment.pipeline.drain()

    assert [id for id, _ in deployment.handled] == ["old", "new"]


@pytest.mark.parametrize("tenancy", [PLAIN, BY_ACCOUNT])
def test_source_without_previous_tenancy_makes_no_read(make_pipeline, tenancy):
    deployment = Deployment(make_pipeline, tenancy)
    calls = record_aws_calls(deployment.pipeline, "ingest")
    deployment.deliver("1", process=False)

    assert calls == ["GetSecretValue", "PutItem", "SendMessageBatch"]


@pytest.mark.parametrize(
    ("settings", "entry", "message"),
    [
        (URLS, PLAIN, '{ tenants = false, tenant_ids = ["acme"] }'),
        (PLAIN, URLS, "{ tenants = true, tenant_ids = [] }"),
        (PLAIN, {"tenant_selector": "query:t"}, '{ tenant_selector = "query:t", tenant_ids = [] }'),
        ({"keep": "id"}, BY_ACCOUNT, '{ tenant_selector = "account", tenant_ids = [] }'),
        (BY_ORG, PLAIN | ACME, "`tenant_ids` does not apply"),
        (URLS, PLAIN | {"tenant_ids": "a/b"}, "tenant 'a/b' is invalid"),
    ],
)
def test_ambiguous_entry_fails_with_the_line_to_add(settings, entry, message):
    with pytest.raises(ValidationError) as error:
        SourceConfig(provider="stripe", previous_tenancy=[entry], **settings)

    assert message in str(error.value)


@pytest.mark.parametrize(
    "selectors", [["a.b"], ["a", 'header:"é"'], [{"select": "a", "when": {"b.c": True}, "for_type": ["x"]}]]
)
def test_formatted_tenancy_is_an_entry_in_toml(selectors):
    values = tomllib.loads(f"previous_tenancy = [{format_tenancy(False, selectors)}]")

    assert SourceConfig(provider="stripe", **values).previous_tenancy[0].tenant_selector == selectors
