"""Shares between botocore's sessions what each would compute again, since every test creates several.

This replaces private functions, so it is not in the library, whose users choose their botocore release.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from unittest.mock import patch

from botocore import hooks, regions, session
from botocore.client import ClientCreator
from botocore.compat import accepts_kwargs
from botocore.endpoint_provider import EndpointProvider
from botocore.errorfactory import ClientExceptionsFactory
from botocore.httpsession import URLLib3Session
from botocore.loaders import Loader
from botocore.model import ServiceModel

from hookwell.local import emulator
from hookwell.local.clients import get_model_loader

_default_aliaser: Any = hooks.EventAliaser(hooks.HierarchicalEmitter())
_get_event_alias = cache(_default_aliaser._alias_event_name)
_exceptions_factory: Any = ClientExceptionsFactory()
_get_exception_classes = cache(_exceptions_factory._create_client_exceptions)
_endpoint_providers: dict[object, tuple[EndpointProvider, object]] = {}


def speed_up_emulator():
    """Make `emulate_aws` apply `speed_up_botocore`, from now on."""
    route_directly = emulator.route_directly

    @contextmanager
    def apply_both():
        with speed_up_botocore(), route_directly():
            yield

    emulator.route_directly = apply_both


@contextmanager
def speed_up_botocore() -> Iterator[None]:
    """Share the service models, and what is derived from them, between the clients created in the block."""
    with (
        patch.object(session, "create_loader", get_model_loader),
        patch.object(ClientCreator, "_load_service_model", _load_service_model),
        patch.object(
            ClientExceptionsFactory, "_create_client_exceptions", staticmethod(_get_exception_classes)
        ),
        patch.object(regions, "EndpointProvider", _get_endpoint_provider),
        patch.object(hooks.EventAliaser, "_alias_event_name", staticmethod(_get_event_alias)),
        patch.object(hooks._PrefixTrie, "__copy__", _copy_handler_tree),  # type: ignore[attr-defined]
        patch.object(hooks, "accepts_kwargs", _accepts_keyword_arguments),
        # urllib3 creates a TLS context if a client ever connects.
        patch.object(URLLib3Session, "_get_ssl_context", lambda _: None),
    ):
        yield


def _load_service_model(creator: Any, service: str, api_version: str | None = None) -> ServiceModel:
    return _get_service_model(creator._loader, service, api_version)


@cache
def _get_service_model(loader: Loader, service: str, api_version: str | None) -> ServiceModel:
    return ServiceModel(loader.load_service_model(service, "service-2", api_version=api_version), service)


def _get_endpoint_provider(ruleset_data: Any, partition_data: Any, **options: Any) -> EndpointProvider:
    key = id(ruleset_data), id(partition_data), repr(options)
    if key not in _endpoint_providers:
        provider = EndpointProvider(ruleset_data, partition_data, **options)
        _endpoint_providers[key] = provider, (ruleset_data, partition_data)  # so that no id is reused
    return _endpoint_providers[key][0]


def _copy_handler_tree(tree: Any) -> Any:
    """Each client gets a copy of its session's event handlers."""

    def copy_node(node: dict[str, Any]) -> dict[str, Any]:
        handlers = node["values"] and hooks.NodeList(*map(list, node["values"]))
        children = {name: copy_node(child) for name, child in node["children"].items()}
        return {"chunk": node["chunk"], "values": handlers, "children": children}

    copy = type(tree)()
    copy._root = copy_node(tree._root)
    return copy


def _accepts_keyword_arguments(function: Callable[..., Any]) -> bool:
    code = getattr(function, "__code__", None)
    return bool((code and code.co_flags & inspect.CO_VARKEYWORDS) or accepts_kwargs(function))
