"""Importing the user's handlers, and validating them against the settings."""

import inspect
import sys
from types import ModuleType

from hookwell.api.app import App, AppError
from hookwell.api.handler import Handler
from hookwell.api.parsers import UnsupportedDataTypeError
from hookwell.config.project_modules import import_project_module
from hookwell.config.settings import Settings
from hookwell.domain.constants import COMMIT_TIME_SECONDS, DEFAULT_LANE
from hookwell.processor.responder_checks import check_responder_specs, check_responders_are_known


def load_app(settings: Settings) -> App:
    """Import and return the `app` that `settings` names. Raises `AppError` if it is missing or invalid."""
    module_name, _, attribute = settings.handlers.partition(":")
    attribute = attribute or "app"
    previous_module_names = set(sys.modules)
    module = import_project_module(module_name, settings.import_root)
    _check_single_import(module, sys.modules.keys() - previous_module_names, attribute)
    app = getattr(module, attribute, None)
    if not isinstance(app, App):
        raise AppError(f"the module {module_name!r} must define `{attribute} = App()`")
    check_app(app, settings)
    check_responders_are_known(app, settings)
    return app


def _check_single_import(module: ModuleType, new_module_names: set[str], attribute: str) -> None:
    """A second copy of `module` has its own app, whose handlers would never run."""
    for name in new_module_names:
        other = sys.modules.get(name)
        is_copy = type(other) is ModuleType and other is not module
        if is_copy and vars(other).get("__file__", "") == getattr(module, "__file__", None):
            raise AppError(
                f"the handlers are imported twice, as {module.__name__!r} and as {name!r}; "
                f'write handlers = "{name}:{attribute}" in hookwell.toml'
            )


def check_app(app: App, settings: Settings) -> None:
    """Raise `AppError` if a handler of `app` cannot run with `settings`."""
    for handler in app.handlers.values():
        if handler.source not in settings.sources:
            raise AppError(
                f"handler {handler.name!r} names the source {handler.source!r}; "
                f"add [sources.{handler.source}] to hookwell.toml, remove the handler, "
                f"or use one of: {', '.join(settings.sources)}"
            )
        _check_lanes(handler, settings)
        _check_signature(handler)
        _check_group(handler, app)
        if handler.limits.key == "tenant" and not settings.sources[handler.source].has_tenants:
            raise AppError(
                f'handler {handler.name!r} has limit_key="tenant", but its events have no tenant; '
                f"set tenants or tenant_selector under [sources.{handler.source}], or remove limit_key"
            )
        _check_source(handler, settings)
    check_responder_specs([responder.to_spec() for responder in app.responders.values()], settings)
    for responder in app.responders.values():
        _check_signature(responder)


def _check_source(handler: Handler, settings: Settings) -> None:
    """Run the `check_source` attribute of a built-in handler, such as `forward_to`'s."""
    if check_source := getattr(handler.function, "check_source", None):
        try:
            check_source(settings.sources[handler.source])
        except ValueError as error:
            raise AppError(f"handler {handler.name!r}: {error}") from None


def _check_group(handler: Handler, app: App) -> None:
    """Sharing a watermark is right for `.updated` and `.deleted`, and wrong for unrelated handlers."""
    if not handler.order or handler.group is not None:
        return
    for other in app.handlers.values():
        is_shared = (
            other is not handler and other.source == handler.source and other.order and not other.group
        )
        if is_shared and "latest" in (handler.order, other.order):
            raise AppError(
                f"handlers {handler.name!r} and {other.name!r} would share each subject's watermark, so an "
                f'event applied by one could make an order="latest" handler skip its own. Add to the @app.on '
                f'of {handler.name!r}: group="{handler.name}" if it keeps separate state, or group="" on '
                f"both if they update the same state (this keeps the stored watermarks)"
            )


def _check_lanes(handler: Handler, settings: Settings) -> None:
    for lane in (settings.get_lane(handler.source, type) for type in handler.types):
        if handler.batch and lane.name == DEFAULT_LANE:
            takes = ", ".join(f'"{handler.source}:{type}"' for type in handler.types)
            raise AppError(
                f"batch handler {handler.name!r} needs a lane; add to hookwell.toml "
                f"[lanes.NAME] with takes = [{takes}] and batch_window = 5"
            )
        if (timeout := handler.timeout or lane.handler_timeout) > lane.max_handler_timeout:
            table = "processor" if lane.name == DEFAULT_LANE else f"lanes.{lane.name}"
            raise AppError(
                f"handler {handler.name!r} may take {timeout:g} s, so it would never have time to start; "
                f"lower its timeout, or set timeout to at least {timeout + 2 * COMMIT_TIME_SECONDS:g} "
                f"under [{table}] in hookwell.toml"
            )


def _check_signature(handler: Handler) -> None:
    try:
        inspect.signature(handler.function, eval_str=True).bind("event")
        handler.parse_payload  # noqa: B018 - building it is the check
    except NameError as error:
        raise AppError(f"the annotations of handler {handler.name!r} must be importable: {error}") from None
    except UnsupportedDataTypeError as error:
        raise AppError(
            f"handler {handler.name!r} needs a pydantic model in Event[...], or @app.parser: {error}"
        ) from None
    except TypeError:
        raise AppError(f"handler {handler.name!r} must take one argument, the event") from None
