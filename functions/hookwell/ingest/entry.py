"""The ingest function's entry point. Its connections open while the second group of modules is imported."""

import os

from hookwell.aws.cold_start import WarmUp, suspend_gc

with suspend_gc(), WarmUp() as _warm_up:
    from hookwell.aws.clients import AwsClients
    from hookwell.aws.lambda_session import LambdaSession
    from hookwell.aws.secret_cache import SecretCache
    from hookwell.config.resources import Resources
    from hookwell.config.settings import Settings
    from hookwell.domain.clock import Clock
    from hookwell.ingest.warm_up import get_max_preloaded_providers, start_warm_up_calls

    _aws = AwsClients(LambdaSession())
    _secrets = SecretCache(_aws, Clock())
    start_warm_up_calls(
        _warm_up, _aws, _secrets, Settings.load_bundled(), Resources.from_environment(os.environ)
    )

    from hookwell.ingest.receiver import Receiver
    from hookwell.runtime import Runtime

    handler = Receiver(
        Runtime.from_lambda_environment(_aws),
        secrets=_secrets,
        max_preloaded_providers=get_max_preloaded_providers(),
    )
