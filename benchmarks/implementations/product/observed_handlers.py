"""A plain handler, with the middleware or the integration that `INTEGRATION` names."""

import os
from collections.abc import Iterator

from work import StripeEvent, simulate_work

from hookwell import App, Event

INTEGRATION = os.environ.get("INTEGRATION")

if INTEGRATION == "sentry":
    import sentry_sdk

    from hookwell.integrations import SentryIntegration

    sentry_sdk.init(os.environ["SENTRY_DSN"], ca_certs=os.environ["AWS_CA_BUNDLE"])
    app = App(integrations=[SentryIntegration()])
elif INTEGRATION == "powertools":
    from aws_lambda_powertools import Logger, Metrics

    from hookwell.integrations import PowertoolsIntegration

    app = App(integrations=[PowertoolsIntegration(Logger(service="bench"), Metrics(namespace="Bench"))])
else:
    app = App()


def wrap_attempt(event: Event) -> Iterator[None]:
    yield


for _ in range(10 if INTEGRATION == "middleware" else 0):
    app.middleware(wrap_attempt)


@app.on("stripe", "invoice.paid")
def handle_plain(event: Event[StripeEvent]) -> None:
    simulate_work(event.id)
