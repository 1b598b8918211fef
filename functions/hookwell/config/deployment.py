"""The settings that only the CDK constructs read."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from hookwell.config.capacity import MAX_EVENTS_PER_SECOND, Capacity
from hookwell.config.section import Section

type LogRetentionDays = Literal[
    1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653
]


def _validate_key_arn(key: bool | str) -> bool | str:
    if isinstance(key, str) and not re.fullmatch(r"arn:[a-z-]+:kms:[a-z0-9-]+:\d{12}:key/[\w-]+", key):
        raise ValueError("write true, or a key's ARN (arn:aws:kms:REGION:ACCOUNT:key/ID; not an alias)")
    return key


type KmsKey = Annotated[bool | str, AfterValidator(_validate_key_arn)]
type Region = Annotated[str, Field(pattern=r"^[a-z]{2,4}(-[a-z]+)+-\d+$")]
type CertificateArn = Annotated[str, Field(pattern=r"^arn:[a-z-]+:acm:.+:certificate/.+$")]


class DomainConfig(Section):
    name: str
    """The host name, such as `hooks.example.com`. Each stage needs its own."""
    hosted_zone_id: Annotated[str, Field(pattern=r"^Z[A-Z0-9]+$")] | None = None
    """A Route 53 zone in the same account, in which the stack creates the DNS records."""
    certificate_arn: CertificateArn | None = None
    """An ACM certificate in the stack's region. Required without `hosted_zone_id`."""

    @field_validator("name")
    @classmethod
    def _normalize_host_name(cls, name: str) -> str:
        name = name.lower().removesuffix(".")
        if not re.fullmatch(r"([a-z0-9-]{1,63}\.)+[a-z0-9-]{2,63}", name):
            raise ValueError(
                "write a host name alone, such as hooks.example.com, with no scheme, port or path"
            )
        return name

    @model_validator(mode="after")
    def _validate_certificate_source(self) -> Self:
        if not (self.hosted_zone_id or self.certificate_arn):
            raise ValueError("give hosted_zone_id (Route 53), or certificate_arn for another DNS host")
        return self


class StandbyConfig(Section):
    region: Region
    """The standby's region."""
    kms_key: KmsKey | None = None
    """As the top-level `kms_key`, which is the default. Required if that one is an ARN."""
    certificate_arn: CertificateArn | None = None
    """An ACM certificate for the domain in the standby's region; by default the stack creates one."""

    @model_validator(mode="after")
    def _validate_arn_regions(self) -> Self:
        for name, arn in (("kms_key", self.kms_key), ("certificate_arn", self.certificate_arn)):
            if isinstance(arn, str) and arn.split(":")[3] != self.region:
                raise ValueError(f"{name} must be in {self.region}, because it is a regional resource")
        return self


class Deployment(Section):
    name: Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]*$", max_length=30)] = "hookwell"
    """The stack is `<name>`, or `<name>-<stage>`. Changing it creates a second, empty stack."""
    account: Annotated[str, Field(pattern=r"^\d{12}$")] | None = None
    """The AWS account id; by default that of your credentials. If set, other credentials are rejected."""
    region: Region | None = None
    """The AWS region; by default that of your credentials."""
    alarm_email: Annotated[str, Field(pattern=r"^[^@\s]+@[^@\s]+$")] | None = None
    """An address to subscribe to the alarms. AWS first sends it a confirmation link."""
    log_retention_days: LogRetentionDays = 30
    """How long CloudWatch keeps the logs."""
    architecture: Literal["arm64", "x86_64"] = "arm64"
    """The Lambda architecture. Use `"x86_64"` for a library that has no arm64 wheel."""
    ingest_memory: int = Field(default=1769, ge=128, le=10_240)
    """Ingest's memory in MB. The default gives one vCPU, for the fastest cold start."""
    peak_events_per_second: int | None = Field(default=None, ge=1, le=MAX_EVENTS_PER_SECOND)
    """Sizes the limits and the table for this rate. Above 366, AWS bills warm throughput once."""

    firewall: bool = False
    """Deploy a REST API with AWS WAF instead of an HTTP API. Changes the `execute-api` URLs."""
    address_share: float = Field(default=0.25, gt=0, le=1)
    """The fraction of a source's `rate_limit` that the firewall allows one IP address."""
    domain: DomainConfig | None = None
    """A custom domain for the webhook URLs."""
    ipv6: bool = False
    """Also accept requests over IPv6."""

    kms_key: KmsKey = False
    """`true` creates a customer-managed KMS key; an ARN selects an existing one."""

    standby: StandbyConfig | None = None
    """A second region that accepts webhooks while the primary region is unavailable."""

    @model_validator(mode="after")
    def _validate_standby(self) -> Self:
        if self.standby is None:
            return self
        if not (self.domain and self.domain.hosted_zone_id):
            raise ValueError("standby: failover needs a [domain] with a hosted_zone_id (Route 53)")
        if self.region is None:
            raise ValueError("standby: set `region` to the primary region, above the first table")
        if self.region == self.standby.region:
            raise ValueError(f"standby.region: {self.region} is the primary region; choose another")
        if isinstance(self.kms_key, str) and self.standby.kms_key is None:
            raise ValueError(
                "standby.kms_key: a KMS key is regional, so "
                f"give the ARN of one in {self.standby.region}, or true to create one"
            )
        return self

    @property
    def capacity(self) -> Capacity:
        """Without `peak_events_per_second`, every count is 1 and no limit exceeds its default."""
        return Capacity(self.peak_events_per_second or 0)

    def to_standby(self) -> Self:
        """Return a copy with the standby's region, key and certificate. Raises `ValueError` without one."""
        standby, domain = self.standby, self.domain
        if standby is None or domain is None:
            raise ValueError("there is no [standby]")
        return self.model_copy(
            update={
                "region": standby.region,
                "kms_key": self.kms_key if standby.kms_key is None else standby.kms_key,
                "domain": domain.model_copy(update={"certificate_arn": standby.certificate_arn}),
            }
        )
