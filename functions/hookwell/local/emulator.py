"""Runs moto in this process, by intercepting botocore's requests."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from botocore.httpsession import URLLib3Session
from moto import mock_aws
from moto.core.botocore_stubber import BotocoreStubber
from moto.core.models import botocore_stubber

from hookwell.local.direct_routing import route_directly
from hookwell.local.environment import build_isolated_environment
from hookwell.local.moto_patches import patch_moto


@contextmanager
def emulate_aws() -> Iterator[None]:
    """Route every AWS call in this process to an empty moto, with fake credentials in `os.environ`."""
    handle_request, send_request = BotocoreStubber.__call__, URLLib3Session.send

    def handle_request_with_lock(*args: Any, **kwargs: Any) -> Any:
        with request_lock:
            return handle_request(*args, **kwargs)

    def send_request_to_moto(session: URLLib3Session, request: Any) -> Any:
        """moto's own hook is missing from every botocore session that was created before moto's import."""
        return botocore_stubber("before-send", request) or send_request(session, request)

    with (
        patch.dict(os.environ, build_isolated_environment(os.environ), clear=True),
        patch_moto() as request_lock,
        route_directly(),
        patch.object(BotocoreStubber, "__call__", handle_request_with_lock),
        patch.object(URLLib3Session, "send", send_request_to_moto),
        mock_aws(config={"core": {"reset_boto3_session": False}}),
    ):
        yield
