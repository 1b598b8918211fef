"""A custom domain, its certificate and its DNS records."""

from typing import Literal

from aws_cdk import aws_apigatewayv2 as gateway
from aws_cdk import aws_certificatemanager as acm
from aws_cdk import aws_route53 as route53
from constructs import Construct

from hookwell.config.deployment import DomainConfig
from hookwell_cdk.outputs import add_output

AliasTarget = route53.CfnRecordSet.AliasTargetProperty
type FailoverRole = Literal["PRIMARY", "SECONDARY"]


class Domain(Construct):
    """API Gateway's version 2 resources, which can serve an HTTP API or a REST API."""

    def __init__(
        self, scope: Construct, id: str, domain: DomainConfig, *, ipv6: bool, role: FailoverRole | None
    ) -> None:
        """With a `role`, no DNS record is created until `join_failover` is called."""
        super().__init__(scope, id)
        self._domain, self._role = domain, role
        self.url = f"https://{domain.name}"
        self.name = gateway.CfnDomainName(
            self,
            "Name",
            domain_name=domain.name,
            domain_name_configurations=[
                gateway.CfnDomainName.DomainNameConfigurationProperty(
                    certificate_arn=domain.certificate_arn or self._create_certificate(domain),
                    endpoint_type="REGIONAL",
                    security_policy="TLS_1_2",
                    ip_address_type="dualstack" if ipv6 else "ipv4",
                )
            ],
        )
        target = self.name.attr_regional_domain_name
        self._api_target = AliasTarget(dns_name=target, hosted_zone_id=self.name.attr_regional_hosted_zone_id)
        self._record_types = ("A", "AAAA") if ipv6 else ("A",)
        self._failover_records: list[route53.CfnRecordSet] = []
        if not domain.hosted_zone_id:
            add_output(self, "DomainTarget", target, f"Point a CNAME record for {domain.name} here")
        elif role is None:
            for record_type in self._record_types:
                self._create_record(record_type, record_type, domain.name, self._api_target)

    def join_failover(self, health_check_id: str) -> None:
        """Add this region's failover records, and in the primary region point the domain at them.

        They use a separate name. Route 53 rejects a failover record beside a simple one, and
        CloudFormation creates before it deletes; a simple record whose target changes has neither problem.
        """
        name = f"failover.{self._domain.name}"
        api_target = AliasTarget(
            dns_name=self._api_target.dns_name,
            hosted_zone_id=self._api_target.hosted_zone_id,
            evaluate_target_health=True,
        )
        failover_target = AliasTarget(dns_name=name, hosted_zone_id=str(self._domain.hosted_zone_id))
        for record_type in self._record_types:
            record = self._create_record(f"Failover{record_type}", record_type, name, api_target)
            record.failover = record.set_identifier = self._role
            record.health_check_id = health_check_id
            self._failover_records.append(record)
            if self._role == "PRIMARY":
                self._create_record(
                    record_type, record_type, self._domain.name, failover_target
                ).add_resource_dependency(record)

    def add_api_mapping(self, api_id: str, stage: str) -> None:
        mapping = gateway.CfnApiMapping(
            self, "Mapping", domain_name=self.name.ref, api_id=api_id, stage=stage
        )
        for record in self._failover_records:
            record.add_resource_dependency(mapping)

    def _create_record(
        self, id: str, record_type: str, name: str, target: AliasTarget
    ) -> route53.CfnRecordSet:
        return route53.CfnRecordSet(
            self,
            id,
            hosted_zone_id=self._domain.hosted_zone_id,
            name=name,
            type=record_type,
            alias_target=target,
        )

    def _create_certificate(self, domain: DomainConfig) -> str:
        validation = acm.CfnCertificate.DomainValidationOptionProperty(
            domain_name=domain.name, hosted_zone_id=domain.hosted_zone_id
        )
        return acm.CfnCertificate(
            self,
            "Certificate",
            domain_name=domain.name,
            validation_method="DNS",
            domain_validation_options=[validation],
        ).ref
