"""The simulated user's events, and handlers whose effects reveal a lost, repeated or reordered event."""

from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from random import Random

from hookwell import App, Reject, Retry
from hookwell.domain.keys import EventKey
from tests.simulation.flow_control import FLOW_CONTROL_EVENT_TYPES, FlowControlHandlers
from tests.simulation.steps import STEPPED_EVENT_TYPE, STEPPED_HANDLER_NAME, SteppedHandler
from tests.simulation.timeouts import raise_timeout

SOURCE = "stripe"
LEDGER_TABLE = "ledger"
SENSITIVE_TEXT = "4242-private-4242"
"""In every payload and exception message. It must not appear in a log line, queue message or response."""
YEAR_2099 = 4_070_908_800
SIBLING_RETRY_SECONDS = 3 * 86_400
POSTING_HANDLERS = ("post", "post_renamed")

EVENT_TYPES = {
    # `post` and `notify` handle these.
    "healthy": "invoice.paid",
    "flaky": "invoice.paid",  # `notify` fails twice
    "deferred": "invoice.paid",  # `notify` requests one retry after 15 minutes
    "rejected": "invoice.paid",  # `notify` rejects it until `is_fixed`
    "rejected while retrying": "invoice.paid",  # the same, and `post` requests one retry after three days
    "timeout": "invoice.paid",  # `post` times out once, with half of its transaction staged
    "swallowed timeout": "invoice.paid",  # the same, but `post` catches the timeout and returns
    # `sync` handles these, with order="latest".
    "ordered": "customer.subscription.updated",
    "ordered timeout": "customer.subscription.updated",  # `sync` catches one timeout, and continues
    "blocking timeout": "customer.subscription.updated",  # `sync` times out once, in `asyncio.to_thread`
    "future dated": "customer.subscription.updated",
    # `ship` handles this one, with order="latest" and the same subject. It fails once.
    "shipment": "customer.subscription.created",
    "batched": "charge.refunded",
    "batch failure": "charge.refunded",  # fails the first batch that it shares
    "stepped": STEPPED_EVENT_TYPE,
    "large step": STEPPED_EVENT_TYPE,  # the result of its last step is stored in S3
    "unhandled": "product.created",
    **FLOW_CONTROL_EVENT_TYPES,
}
ORDERED_HANDLERS = {"customer.subscription.updated": "sync", "customer.subscription.created": "ship"}


@dataclass(frozen=True, kw_only=True)
class SimulatedEvent:
    id: str
    kind: str = "healthy"
    """A key of `EVENT_TYPES`."""
    cents: int = 100
    subject: str = "sub_1"
    age_seconds: int = 0
    is_large: bool = False
    tenant: str = ""

    @property
    def key(self):
        return EventKey(SOURCE, self.id, self.tenant)

    @property
    def type(self):
        return EVENT_TYPES[self.kind]

    @property
    def data(self):
        return {
            "id": self.subject,
            "cents": self.cents,
            "kind": self.kind,
            "card": SENSITIVE_TEXT,
            "padding": Random(self.id).randbytes(40_000).hex() if self.is_large else "",
        }


@dataclass(frozen=True, kw_only=True)
class Release:
    """One deployed version of the user's project."""

    source: str = SOURCE
    posting_handler: str = "post"
    has_notify: bool = True
    has_audit: bool = False


class SimulatedApplication:
    def __init__(self, simulator, *, has_batch_handler):
        self._simulator, self._has_batch_handler = simulator, has_batch_handler
        self.is_fixed = False
        self.run_counts = Counter()
        """By event id and handler name."""
        self.idempotency_keys = defaultdict(set)
        self.external_state = {}
        """By handler name and subject, the last `occurred_at` that was written outside the transaction."""
        self._active_events = {}
        self.stepped_handler = SteppedHandler(simulator, LEDGER_TABLE)
        self._flow_control = FlowControlHandlers(simulator)

    def build_app(self, release, *, has_groups=True):
        app = App()

        def register(name, function, event_type, **options):
            def handle_event(event):
                self._start_run([event], name)
                return function(event, name)

            app.on(release.source, event_type, name=name, **options)(handle_event)

        register(release.posting_handler, self._post_invoice, "invoice.paid")
        if release.has_notify:
            register("notify", self._notify_customer, "invoice.paid")
        if release.has_audit:
            register("audit", self._audit_invoice, "invoice.paid")
        for event_type, name in ORDERED_HANDLERS.items():
            function = self._sync_subscription if name == "sync" else self._ship_order
            register(name, function, event_type, order="latest", **({"group": name} if has_groups else {}))
        self._flow_control.register_all(register)
        register(STEPPED_HANDLER_NAME, self.stepped_handler.fulfill_order, STEPPED_EVENT_TYPE)
        if self._has_batch_handler:
            app.batch(release.source, "charge.*", name="count_refunds")(self._count_refunds)
        return app

    def read_ledger(self):
        items = self._simulator.aws.dynamodb.scan(TableName=LEDGER_TABLE)["Items"]
        return Counter({item["pk"]["S"]: int(item["n"]["N"]) for item in items})

    def create_ledger(self):
        self._simulator.aws.dynamodb.create_table(
            TableName=LEDGER_TABLE,
            BillingMode="PAY_PER_REQUEST",
            KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "pk", "AttributeType": "S"}],
        )

    def _post_invoice(self, event, name):
        """The writes have no condition, so only Hookwell prevents a duplicate posting."""
        self._simulator.injector.enter_handler(name)
        invoice, is_first_run = event.data["data"]["object"], self.run_counts[event.id, name] == 1
        event.transaction.update(LEDGER_TABLE, {"pk": "cash"}, add={"n": invoice["cents"]})
        match invoice["kind"] if is_first_run else None:
            case "rejected while retrying":
                raise Retry(SENSITIVE_TEXT, after=SIBLING_RETRY_SECONDS)
            case "timeout":
                raise_timeout()
            case "swallowed timeout":
                with suppress(BaseException):
                    raise_timeout()
                return
        event.transaction.update(LEDGER_TABLE, {"pk": f"revenue {event.id}"}, add={"n": -invoice["cents"]})

    def _notify_customer(self, event, name):
        self._simulator.injector.enter_handler(name)
        kind, run_count = event.data["data"]["object"]["kind"], self.run_counts[event.id, name]
        if kind == "flaky" and run_count <= 2:
            raise ConnectionError(SENSITIVE_TEXT)
        if kind == "deferred" and run_count == 1:
            raise Retry(SENSITIVE_TEXT, after=900)
        if kind.startswith("rejected") and not self.is_fixed:
            raise Reject(SENSITIVE_TEXT)

    def _audit_invoice(self, event, name):
        self._simulator.injector.enter_handler(name)
        event.transaction.update(LEDGER_TABLE, {"pk": f"audit {event.id}"}, add={"n": 1})

    def _sync_subscription(self, event, name):
        kind = event.data["data"]["object"]["kind"] if self.run_counts[event.id, name] == 1 else None
        if kind == "blocking timeout":
            timeout = self._simulator.config.processor.handler_timeout
            return self._simulator.async_timeouts.block_past_timeout(timeout)
        with self._write_external_state(event, name):
            if kind == "ordered timeout":
                with suppress(BaseException):
                    raise_timeout()
                self._simulator.run_other_invocations()
        if not event.stale:
            timestamp = int(event.occurred_at.timestamp())
            event.transaction.update(LEDGER_TABLE, {"pk": event.subject}, set={"n": timestamp})
        return None

    def _ship_order(self, event, name):
        """It stages no writes, so nothing but a lost outcome can justify running it again."""
        with self._write_external_state(event, name):
            if self.run_counts[event.id, name] == 1:
                raise ConnectionError(SENSITIVE_TEXT)

    def _count_refunds(self, batch):
        self._start_run(batch, "count_refunds")
        self._simulator.injector.enter_handler("count_refunds")
        for event in batch:
            is_first_run = self.run_counts[event.id, "count_refunds"] == 1
            if len(batch) > 1 and is_first_run and event.data["data"]["object"]["kind"] == "batch failure":
                raise ConnectionError(SENSITIVE_TEXT)

    @contextmanager
    def _write_external_state(self, event, name):
        """Check that the block has exclusive use of the subject, and then write outside the transaction."""
        simulator, key = self._simulator, (name, event.subject)
        deadline = simulator.clock.now() + simulator.config.processor.timeout
        other_id, other_deadline = self._active_events.get(key, (None, 0))
        if simulator.clock.now() < other_deadline:
            simulator.violations.append(f"{name} ran for {event.id} and {other_id} concurrently")
        self._active_events[key] = event.id, deadline
        try:
            simulator.injector.enter_handler(name)
            yield
        finally:
            self._active_events.pop(key, None)
        if simulator.clock.now() >= deadline:  # it stalled, and Lambda has ended the process
            simulator.injector.crash()
        if not event.stale:
            self.external_state[key] = event.occurred_at.timestamp()

    def _start_run(self, events, name):
        for event in events:
            self._simulator.check_handler_start(event, name)
            self.run_counts[event.id, name] += 1
            self.idempotency_keys[event.id, name].add(event.idempotency_key)
