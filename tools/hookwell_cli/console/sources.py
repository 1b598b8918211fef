"""The Sources page, its health checks, and the forms that pause and resume."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from hookwell.config.settings import Source
from hookwell.domain.record import Record
from hookwell.operations import Filter
from hookwell.operations.doctor import Finding, run_checks, run_secret_check
from hookwell_cli.console.context import ConsoleContext
from hookwell_cli.console.notices import Notice
from hookwell_cli.console.rendering import build_url
from hookwell_cli.output.action_messages import describe_unknown_tenant
from hookwell_cli.output.display import format_count, format_timestamp

MAX_CONCURRENT_SOURCES = 4
_LEVELS_BY_SEVERITY = ("problem", "warning", "ok")


class SourceState(NamedTuple):
    source: Source
    url: str
    secret_findings: list[Finding]
    last_event: Record | None


def list_sources(context: ConsoleContext, request: Request) -> Response:
    operations = context.operations

    def read_state(source: Source) -> SourceState:
        return SourceState(
            source,
            source.get_url(operations.runtime.resources.url, "<tenant>"),
            [
                *run_secret_check(operations, context.target.format_command, source),
                *_check_offer(context, source),
            ],
            next(iter(operations.events.list(Filter(sources=[source.name]), limit=1).events), None),
        )

    # Not the runtime's executor, which `read_state` uses itself.
    with ThreadPoolExecutor(MAX_CONCURRENT_SOURCES) as executor:
        states = list(executor.map(read_state, operations.runtime.settings.sources.values()))
    return context.renderer.render_page(
        "sources",
        states=states,
        paused=operations.pauses.list_paused(),
        notices=context.notices.get_notices(request.query_params),
    )


def _check_offer(context: ConsoleContext, source: Source) -> list[Finding]:
    if (offer := context.operations.secrets.find_offer(source)) is None:
        return []
    text = f"{offer.address} offered a secret at {format_timestamp(offer.received_at)}"
    remedy = f"within an hour of that, run {context.target.format_command(f'secrets adopt {source.name}')}"
    return [Finding("warning", "secrets", text, remedy)]


def show_health(context: ConsoleContext, _: Request) -> Response:
    """Show the findings of `hookwell doctor`. The Sources page loads them separately, as they are slow."""
    findings = run_checks(context.operations, context.target.format_command, context.config)
    return context.renderer.render_page(
        "health", findings=sorted(findings, key=lambda finding: _LEVELS_BY_SEVERITY.index(finding.level))
    )


def pause_source(context: ConsoleContext, form: QueryParams) -> Response:
    name = context.operations.get_pause_name(form.get("name", ""))
    context.operations.pauses.pause(name)
    detail = describe_unknown_tenant(context.operations, name) or "Handlers that are running will finish."
    return _redirect_to_sources(context, f"Paused {name}. {detail}")


def resume_source(context: ConsoleContext, form: QueryParams) -> Response:
    name, pauses = form.get("name", ""), context.operations.pauses
    if name not in pauses.list_paused():  # an empty name would resume every source
        return _redirect_to_sources(context, f"{name or 'That source'} is not paused.")
    return _redirect_to_sources(context, f"Resumed {name}, and queued {format_count(pauses.resume(name))}.")


def _redirect_to_sources(context: ConsoleContext, text: str) -> Response:
    notice_id = context.notices.add_notices([Notice(text, "completed")])
    return RedirectResponse(build_url("sources", notice=notice_id), 303)
