"""The modules and libraries of each function's bundle. Every builder can raise `BundleError`."""

import json
from dataclasses import replace

import hookwell
from hookwell.api.app import AppError
from hookwell.config.model import Config
from hookwell.config.settings import Source
from hookwell.processor.responder_checks import check_responder_specs
from hookwell.providers import list_provider_names
from hookwell.standby import PRIMARY_REGION_VARIABLE, PRIMARY_RESOURCES_VARIABLE
from hookwell_cdk.bundling.assembly import assemble_bundle
from hookwell_cdk.bundling.bundle import Bundle
from hookwell_cdk.bundling.isolation import PLACEHOLDER_RESOURCES
from hookwell_cdk.bundling.libraries import Libraries
from hookwell_cdk.bundling.toolchain import BundleError
from hookwell_cdk.bundling.versions import export_handler_requirements

BUILT_IN_PROVIDER_REQUIREMENTS = ("cryptography", "pyjwt")
"""Every distribution that a built-in provider can name in `requires`."""
_RESPONDER_ENTRY_MODULE = "hookwell.processor.responder_entry"


def build_ingest_bundle(config: Config) -> Bundle:
    """Bundle ingest with the providers of `config`'s sources, and without the handlers."""
    sources = list(config.to_settings().sources.values())
    _check_responders(config)
    services = ("dynamodb", "lambda", "s3", "secretsmanager", "sqs")
    return _build_provider_bundle(config, "ingest", sources, services)


def build_tenant_manager_bundle(config: Config) -> Bundle:
    """Bundle the tenant management function, which validates a secret by verifying a sample request."""
    sources = [source for source in config.to_settings().sources.values() if source.tenants]
    return _build_provider_bundle(config, "tenants", sources, ("dynamodb",), with_samples=True)


def _build_provider_bundle(
    config: Config, name: str, sources: list[Source], services: tuple[str, ...], *, with_samples: bool = False
) -> Bundle:
    requirements = {name for source in sources for name in source.load_provider().requires}
    if name == "ingest" and config.has_offered_secrets:
        requirements.add("cryptography")
    has_custom_provider = any(":" in source.provider for source in sources)
    if has_custom_provider:
        # A custom provider can import any built-in one by a computed name, even during a request.
        requirements.update(BUILT_IN_PROVIDER_REQUIREMENTS)
    return assemble_bundle(
        config,
        name,
        modules=[],
        providers=[source.provider for source in sources],
        with_samples=with_samples,
        services=services,
        libraries=Libraries(
            names=("botocore", "aws-lambda-powertools", *sorted(requirements)),
            services=services,
            has_only_powertools_metrics=not has_custom_provider,
        ),
        remedy="name its distribution in the provider's `requires`, and keep providers outside the handlers",
        check_variables={},
    )


def build_processor_bundle(config: Config) -> Bundle:
    """Bundle the processor with the handlers and their `handlers` dependency group."""
    public_modules = [getattr(hookwell, name).__module__ for name in hookwell.__all__]  # imported lazily
    return assemble_bundle(
        config,
        "processor",
        modules=[config.handlers_location.module, _RESPONDER_ENTRY_MODULE, *public_modules],
        providers=list_provider_names(),  # handlers can forward an event signed as any provider would
        services=("dynamodb", "s3", "secretsmanager", "sqs"),
        libraries=Libraries(
            names=("boto3", "aws-lambda-powertools", "pydantic"),
            locked=export_handler_requirements(config.root),
        ),
        remedy="run `uv add --group handlers` with its distribution's name",
        check_variables=None,  # LoadCheck runs it once the CDK app has set the handlers' variables
    )


def to_responder_bundle(processor_bundle: Bundle) -> Bundle:
    """Return `processor_bundle` with the responder function's entry point."""
    return replace(processor_bundle, handler=f"{_RESPONDER_ENTRY_MODULE}.handler")


def build_sweeper_bundle(config: Config) -> Bundle:
    """Bundle the sweeper, with botocore and Powertools' metrics."""
    return _build_botocore_bundle(config, "sweeper", services=("dynamodb", "s3", "sqs"))


def build_archiver_bundle(config: Config) -> Bundle:
    """Bundle the archiver, with botocore and Powertools' metrics."""
    return _build_botocore_bundle(config, "archiver", services=("dynamodb", "s3"))


def build_relay_bundle(config: Config) -> Bundle:
    """Bundle the standby's relay, with botocore and Powertools' metrics."""
    variables = {
        PRIMARY_RESOURCES_VARIABLE: json.dumps(PLACEHOLDER_RESOURCES.to_dict()),
        PRIMARY_REGION_VARIABLE: "us-east-1",
    }
    return _build_botocore_bundle(config, "standby", services=("dynamodb", "s3", "sqs"), variables=variables)


def _check_responders(config: Config) -> None:
    """This imports no handler, so it also runs with `check_handlers=False`."""
    if errors := config.responder_scan.errors:
        raise BundleError("\n".join(errors))
    try:
        check_responder_specs(config.responder_scan.specs, config.to_settings())
    except AppError as error:
        raise BundleError(str(error)) from None


def _build_botocore_bundle(
    config: Config, name: str, *, services: tuple[str, ...], variables: dict[str, str] | None = None
) -> Bundle:
    libraries = Libraries(
        names=("botocore", "aws-lambda-powertools"), services=services, has_only_powertools_metrics=True
    )
    return assemble_bundle(
        config, name, modules=[], services=services, libraries=libraries, check_variables=variables or {}
    )
