"""The dependencies of a Lambda function: its settings, clients, clock and reporter."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from hookwell.aws.clients import AwsClients
from hookwell.aws.concurrency import ConcurrentExecutor
from hookwell.aws.lambda_session import LambdaSession
from hookwell.aws.queues import Queues
from hookwell.config.resources import Resources
from hookwell.config.settings import Settings
from hookwell.domain.clock import Clock
from hookwell.domain.keys import SHARD_COUNT
from hookwell.observability.reports import Reporter
from hookwell.store import Store


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """A function's settings, clients, clock and log."""

    settings: Settings
    resources: Resources
    aws: AwsClients
    report: Reporter
    clock: Clock = field(default_factory=Clock)
    executor: ConcurrentExecutor = field(default_factory=ConcurrentExecutor)
    shards: int = SHARD_COUNT

    @classmethod
    def from_lambda_environment(cls, aws: AwsClients | None = None) -> Self:
        """Return the runtime of a deployed function, from its environment and its `settings.json`."""
        # Importing Powertools can add a User-Agent hook to every botocore session that is created later.
        aws = aws or AwsClients(LambdaSession())
        from hookwell.observability.telemetry import Telemetry

        resources = Resources.from_environment(os.environ)
        return cls(
            settings=Settings.load_bundled(),
            resources=resources,
            aws=aws,
            report=Telemetry(resources.name),
        )

    @cached_property
    def store(self) -> Store:
        return Store(
            self.aws,
            self.resources,
            self.clock,
            shards=self.shards,
            due_shard_factor=self.settings.due_shard_factor,
            executor=self.executor,
        )

    @cached_property
    def queues(self) -> Queues:
        return Queues(self.aws, self.resources, self.settings, self.executor)
