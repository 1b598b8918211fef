"""AWS clients for moto. This module does not import moto, so that commands and workers start quickly."""

import os
from functools import cache
from typing import Any

from botocore.config import Config
from botocore.loaders import create_loader
from botocore.session import Session

from hookwell.aws.clients import AwsClients
from hookwell.local.environment import REGION

# moto serves one request at a time, so a call can take far longer than it would on AWS.
_MOTO_SERVER_CONFIG = Config(read_timeout=60, connect_timeout=10, proxies={})

# Parsing the service models is most of the cost of a new client, so all sessions share one loader.
get_model_loader = cache(create_loader)


def create_session() -> Session:
    """Return a new session for use inside `emulator.emulate_aws`."""
    session = Session()
    session.register_component("data_loader", get_model_loader(None))
    return session


def create_local_clients(endpoint_url: str) -> AwsClients:
    """Return clients for the moto server at `endpoint_url`. They ignore AWS variables and config files."""
    return AwsClients(_MotoServerSession(endpoint_url))


class _MotoServerSession(Session):
    def __init__(self, endpoint_url: str) -> None:
        empty_files = dict.fromkeys(("config_file", "credentials_file"), (None, None, os.devnull, None))
        unset_options = dict.fromkeys(("profile", "use_fips_endpoint", "use_dualstack_endpoint"), (None,) * 4)
        super().__init__(session_vars=empty_files | unset_options)
        self.register_component("data_loader", get_model_loader(None))
        self.set_credentials("testing", "testing")
        self.set_config_variable("region", REGION)
        self._endpoint_url = endpoint_url

    def create_client(self, service_name: str, *_: Any, **options: Any) -> Any:
        config = (options.get("config") or Config()).merge(_MOTO_SERVER_CONFIG)
        return super().create_client(service_name, endpoint_url=self._endpoint_url, config=config)
