"""Health checks of a deployment, each with a remedy for the problem that it finds."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from botocore.exceptions import ClientError

from hookwell.aws.clients import AwsClients, get_error_code
from hookwell.config.settings import Source
from hookwell.domain.record import Record, Status
from hookwell.operations import Operations
from hookwell.operations.errors import describe_operation_error
from hookwell.operations.quotas import Quota, read_request_quota, read_write_quota
from hookwell.operations.secret_check import find_secret_error
from hookwell.operations.standby import count_standby_events
from hookwell.standby.regions import create_regional_runtime
from hookwell.store.spool import count_spooled_events

if TYPE_CHECKING:
    from hookwell.config.capacity import Capacity
    from hookwell.config.model import Config

RUNBOOK_PATH = "docs/runbook.md"
DEPLOYING_PATH = "docs/how-to/deploying.md"
SECOND_REGION_PATH = "docs/how-to/second-region.md"
SCALING_PATH = "docs/how-to/scaling.md"
OVERDUE_SECONDS = 300
"""Longer than the sweeper takes to replace a lost message."""
BACKLOG_SAMPLE_SIZE = 500
MAX_REJECTED_REQUESTS = 200
MIN_INGEST_EXECUTIONS = 10
"""Fewer would throttle the webhooks that a provider sends together, such as those of one checkout."""


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "problem"]
    check: str
    text: str
    remedy: str | None = None

    def to_dict(self) -> dict[str, str | None]:
        return {"level": self.level, "check": self.check, "text": self.text, "remedy": self.remedy}


def run_checks(
    operations: Operations, format_command: Callable[[str], str], config: Config | None = None
) -> Iterator[Finding]:
    """Yield the findings of every check. `format_command` formats a CLI command for this deployment.

    The concurrency and quota checks run only with `config`, which has the limits to compare.
    """
    doctor = _Doctor(operations, format_command)
    checks: list[tuple[str, Callable[[], Iterator[Finding]]]] = [
        *(
            ("secrets", partial(doctor.check_secret, source))
            for source in operations.runtime.settings.sources.values()
        ),
        ("pauses", doctor.check_pauses),
        ("backlog", doctor.check_backlog),
        ("spool", doctor.check_spool),
        ("dead events", doctor.check_dead_events),
        ("refusals", doctor.check_rejected_requests),
    ]
    if not operations.is_local:
        checks += [("alarms", doctor.check_alarms), ("standby", doctor.check_standby)]
        if config:
            checks.append(("concurrency", partial(doctor.check_concurrency, config)))
        if config and config.peak_events_per_second:
            checks += [
                ("quotas", partial(doctor.check_peak_quota, config, read_quota))
                for read_quota in (read_request_quota, read_write_quota)
            ]
    for name, check in checks:
        yield from _run_check(name, check)


def run_secret_check(
    operations: Operations, format_command: Callable[[str], str], source: Source
) -> Iterator[Finding]:
    """Yield only the findings about the secret of `source`. There are none if it needs no secret."""
    return _run_check("secrets", partial(_Doctor(operations, format_command).check_secret, source))


def _run_check(name: str, check: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    try:
        yield from check()
    except Exception as error:  # one denied call must not hide the other findings
        if (cause := describe_operation_error(error)) is None:
            raise
        yield Finding("problem", name, f"cannot be checked: {cause}")


class _Doctor:
    def __init__(self, operations: Operations, format_command: Callable[[str], str]) -> None:
        self._operations, self._runtime, self._format_command = operations, operations.runtime, format_command

    def check_secret(self, source: Source) -> Iterator[Finding]:
        if source.tenants:
            if next(self._operations.tenants.iter_records(source, page_size=1), None):
                yield Finding("ok", "secrets", f"{source.name} has tenants")
            else:
                remedy = f"run {self._format_command(f'tenants add {source.name} TENANT')}"
                yield Finding("warning", "secrets", f"{source.name} has no tenant yet", remedy)
            return
        if not source.load_provider().secret_fields:
            return
        name, state = source.name, self._operations.secrets.read(source)
        errors = [state.parse_error, *(find_secret_error(source, secret) for secret in state.secrets)]
        remedy = f"run {self._format_command(f'secrets set {name}')}"
        if error := next(filter(None, errors), None):
            yield Finding("problem", "secrets", f"{name}: {error}", remedy)
        elif not state.secrets:
            yield Finding("problem", "secrets", f"{name} has no secret, so ingest returns 503", remedy)
        elif len(state.secrets) > 1:
            remedy = (
                f"once the provider uses the newest, run {self._format_command(f'secrets retire {name}')}"
            )
            yield Finding("warning", "secrets", f"{name} accepts {len(state.secrets)} secrets", remedy)
        else:
            yield Finding("ok", "secrets", f"{name} has its secret")

    def check_pauses(self) -> Iterator[Finding]:
        if paused := self._operations.pauses.list_paused():
            text = f"paused, so that no handler runs: {', '.join(paused)}"
            yield Finding("problem", "pauses", text, f"run {self._format_command('resume')}")
        else:
            yield Finding("ok", "pauses", "nothing is paused")

    def check_backlog(self) -> Iterator[Finding]:
        index = self._runtime.store.event_index
        keys, paused = index.list_unfinished(), self._operations.pauses.list_paused()
        sample = index.get_records(
            [key for key in keys if key.source not in paused and key.namespace not in paused][
                :BACKLOG_SAMPLE_SIZE
            ]
        ).values()
        delay_seconds = max(
            (self._runtime.clock.now() - _get_due_time(record) for record in sample), default=0
        )
        text = f"unfinished events: {len(keys):,}"
        if sleeping_count := sum(record.status is Status.SLEEPING for record in sample):
            text += f", of which {'at least ' if len(keys) > len(sample) else ''}{sleeping_count:,} sleeping"
        if delay_seconds > OVERDUE_SECONDS:
            text += f"; one has been due for {delay_seconds / 60:.0f} minutes"
            yield Finding("problem", "backlog", text, f"see {RUNBOOK_PATH}#backlog")
        elif any(record.status is Status.RETRYING for record in sample):
            remedy = f"run {self._format_command('events list --status retrying')}"
            yield Finding("warning", "backlog", f"{text}; handlers have failed and will be retried", remedy)
        else:
            yield Finding("ok", "backlog", text)

    def check_spool(self) -> Iterator[Finding]:
        if not (chunks := self._runtime.store.spool.list_chunks()):
            return
        text = f"events of large requests that have no record yet: {count_spooled_events(chunks):,}"
        if (age_seconds := self._runtime.clock.now() - min(chunks.values())) > OVERDUE_SECONDS:
            text += f"; the oldest arrived {age_seconds / 60:.0f} minutes ago"
            yield Finding("problem", "spool", text, f"see {RUNBOOK_PATH}#sweeper-failing")
        else:
            yield Finding("ok", "spool", text)

    def check_dead_events(self) -> Iterator[Finding]:
        runtime = self._runtime
        if dead_count := sum(runtime.executor.map(runtime.store.due_index.count_dead, range(runtime.shards))):
            remedy = (
                f"read the errors in {self._format_command('events list --status dead')}, fix their cause, "
                f"then run {self._format_command('replay --status dead')}"
            )
            yield Finding("problem", "dead events", f"{dead_count:,} to be replayed or discarded", remedy)
        elif message_count := self._operations.dead_letters.count():
            remedy = f"run {self._format_command('replay --status dead')} to delete the stale messages"
            yield Finding("warning", "dead events", f"none, but the DLQ contains {message_count:,}", remedy)
        else:
            yield Finding("ok", "dead events", "none")

    def check_rejected_requests(self) -> Iterator[Finding]:
        requests = self._operations.rejected_requests.list_recent(
            since=self._runtime.clock.now() - 3600, limit=MAX_REJECTED_REQUESTS
        )
        # A request to no known source comes from a scanner.
        if counts := Counter((request.source, request.status) for request in requests if request.source):
            text = ", ".join(
                f"{count} to {source} ({status})" for (source, status), count in counts.most_common()
            )
            scope = (
                f"the latest {MAX_REJECTED_REQUESTS}"
                if len(requests) == MAX_REJECTED_REQUESTS
                else "the last hour"
            )
            yield Finding(
                "warning", "refusals", f"in {scope}: {text}", f"run {self._format_command('refusals')}"
            )
        else:
            yield Finding("ok", "refusals", "none in the last hour")

    def check_alarms(self) -> Iterator[Finding]:
        name = self._runtime.resources.name
        # The prefix alone would also match the alarms of a stack such as `<name>-staging`.
        alarms = {
            alarm["AlarmName"]: (alarm, topic)
            for alarm in self._list_all(
                "cloudwatch", "describe_alarms", "MetricAlarms", AlarmNamePrefix=f"{name}-"
            )
            for topic in alarm.get("AlarmActions", ())
            if topic.endswith(f":{name}-alarms")
        }
        if not alarms:
            yield Finding("problem", "alarms", "the stack's alarms are missing", "run `cdk drift` to see why")
        for alarm_name, (alarm, _) in alarms.items():
            if alarm["StateValue"] == "ALARM":
                remedy = alarm.get("AlarmDescription") or f"see {RUNBOOK_PATH}"
                yield Finding("problem", "alarms", f"{alarm_name} is in alarm", remedy)
            if not alarm["ActionsEnabled"]:
                remedy = f"run `aws cloudwatch enable-alarm-actions --alarm-names {alarm_name}`"
                yield Finding("warning", "alarms", f"{alarm_name} is muted", remedy)
        for topic in {topic for _, topic in alarms.values()}:
            yield self._check_subscriptions(topic, len(alarms))

    def check_standby(self) -> Iterator[Finding]:
        """Find the deployed standby's region from the secrets' replicas, and check it."""
        replicas = [
            (name, replica)
            for name in self._runtime.settings.sources
            for replica in self._list_replicas(name)
        ]
        for source, replica in replicas:
            if replica["Status"] == "Failed":
                text = f"the secret of {source} has not reached {replica['Region']}"
                text += f": {replica.get('StatusMessage')}"
                yield Finding("problem", "standby", text, f"see {SECOND_REGION_PATH}#secrets")
        for region in sorted({replica["Region"] for _, replica in replicas}):
            if waiting_count := count_standby_events(self._runtime, region):
                text = f"events waiting in {region}, which no other command sees: {waiting_count:,}"
                remedy = f"if they are still there in a few minutes, see {SECOND_REGION_PATH}#alarms"
                yield Finding("warning", "standby", text, remedy)
            else:
                yield Finding("ok", "standby", f"no event waits in {region}")

    def check_concurrency(self, config: Config) -> Iterator[Finding]:
        processor_executions = sum(lane.max_instances for lane in config.processors.values())
        capacity = config.capacity
        scheduled_executions = capacity.sweeper_count + capacity.archiver_count
        yield _check_quota(self._runtime.aws, capacity, processor_executions + scheduled_executions)
        for aws in self._list_standby_clients(config):
            yield _check_quota(aws, capacity, background_executions=capacity.relay_count)

    def check_peak_quota(
        self, config: Config, read_quota: Callable[[AwsClients, Capacity], Quota]
    ) -> Iterator[Finding]:
        for aws in (self._runtime.aws, *self._list_standby_clients(config)):
            quota = read_quota(aws, config.capacity)
            text = (
                f"{quota.description}: the quota is {quota.actual:,}, and the peak needs {quota.required:,}"
            )
            if quota.actual >= quota.required:
                yield Finding("ok", "quotas", text)
            else:
                remedy = (
                    f"request a higher quota, or lower `peak_events_per_second`; see {SCALING_PATH}#quotas"
                )
                yield Finding("problem", "quotas", text, remedy)

    def _list_standby_clients(self, config: Config) -> list[AwsClients]:
        if config.standby is None:
            return []
        return [create_regional_runtime(self._runtime, config.standby.region, self._runtime.resources).aws]

    def _list_replicas(self, source: str) -> list[Any]:
        name = self._runtime.resources.get_secret_name(source)
        try:
            return self._runtime.aws.secretsmanager.describe_secret(SecretId=name).get(
                "ReplicationStatus", []
            )
        except ClientError as error:
            if get_error_code(error) != "ResourceNotFoundException":  # a source that is not deployed yet
                raise
            return []

    def _check_subscriptions(self, topic: str, alarm_count: int) -> Finding:
        subscriptions = self._list_all("sns", "list_subscriptions_by_topic", "Subscriptions", TopicArn=topic)
        if confirmed := [item for item in subscriptions if item["SubscriptionArn"].startswith("arn:")]:
            protocols = ", ".join(sorted({item["Protocol"] for item in confirmed}))
            return Finding("ok", "alarms", f"{alarm_count} are set, and are sent by {protocols}")
        if any(item["SubscriptionArn"] == "PendingConfirmation" for item in subscriptions):
            text = "alarm notifications are not delivered, because the subscription is not confirmed"
            return Finding("problem", "alarms", text, "follow the link in the e-mail from AWS Notifications")
        remedy = f"set `alarm_email` in hookwell.toml and deploy, or subscribe to {topic}"
        return Finding("problem", "alarms", "the alarm topic has no subscription", remedy)

    def _list_all(self, service: str, call: str, field: str, **request: str) -> list[Any]:
        pages = self._runtime.aws.get_client(service).get_paginator(call).paginate(**request)
        return [item for page in pages for item in page.get(field, ())]


def _check_quota(aws: AwsClients, capacity: Capacity, background_executions: int) -> Finding:
    """Check what ingest has of the region's quota when the other functions use `background_executions`."""
    client = aws.get_client("lambda")
    quota = client.get_account_settings()["AccountLimit"]["UnreservedConcurrentExecutions"]
    ingest_executions = max(quota - background_executions, 0)
    text = (
        f"ingest is left {ingest_executions:,} of {quota:,} unreserved Lambda executions "
        f"in {client.meta.region_name}"
    )
    if ingest_executions >= max(MIN_INGEST_EXECUTIONS, capacity.ingest_executions):
        return Finding("ok", "concurrency", text)
    if capacity.ingest_executions > MIN_INGEST_EXECUTIONS:
        text += f", and the peak needs {capacity.ingest_executions:,}"
        required_quota = background_executions + capacity.ingest_executions
        remedy = f"request at least {required_quota:,} unreserved executions; see {SCALING_PATH}#quotas"
        return Finding("problem", "concurrency", text, remedy)
    remedy = f"request a higher quota, or lower `max_instances`; see {DEPLOYING_PATH}#lambda-concurrency"
    return Finding("problem", "concurrency", f"{text}, so a burst of webhooks gets 5xx responses", remedy)


def _get_due_time(record: Record) -> float:
    return max(record.received_at, record.due, *(entry.at for entry in record.timeline))
