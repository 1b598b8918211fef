"""Sign an event as its provider would, and send it to `hookwell dev`."""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter, validators
from rich.prompt import Confirm
from rich.text import Text

from hookwell.config import find_config, load_config
from hookwell.config.names import format_suggestion
from hookwell.config.settings import Source
from hookwell.domain.keys import normalize_identifier
from hookwell.domain.record import IncomingEvent
from hookwell.local.tenants import check_tenant_argument, insert_tenant
from hookwell.operations.event_export import import_event, is_export_file, read_export
from hookwell.providers.common.generic_provider import RANDOM_ID_PREFIX
from hookwell.providers.samples import list_sample_types
from hookwell_cli.dev_server.connection import DevConnection
from hookwell_cli.errors import CommandError
from hookwell_cli.output.report_formatting import format_report
from hookwell_cli.output.terminal import escape_terminal_text, stderr_console, stdout_console
from hookwell_cli.sending.destinations import Destination
from hookwell_cli.sending.request_builder import build_request
from hookwell_cli.sending.signing import parse_request_events, sign_request

_DESTINATION_GROUP = Group("Destination", validator=validators.LimitedChoice(max=1))


def command(
    source: str,
    event: str | None = None,
    /,
    *,
    tenant: str | None = None,
    id: str | None = None,
    data: str | None = None,
    type: str | None = None,
    header: list[str] | None = None,
    copies: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=100))] = 1,
    local: Annotated[bool, Parameter(group=_DESTINATION_GROUP)] = False,
    url: Annotated[str | None, Parameter(group=_DESTINATION_GROUP)] = None,
    stage: Annotated[str | None, Parameter(group=_DESTINATION_GROUP)] = None,
    yes: bool = False,
) -> int:
    """Sign an event as its provider would, and send it to `hookwell dev`.

    The exit code is 1 if a request is rejected.

    Args:
        source: A source in hookwell.toml.
        event: A type to send a sample of, a file to send exactly, or a file from `events export`.
            Without it, the types are listed.
        tenant: The tenant that sends it. `hookwell dev` adds one that has never existed.
        id: The event id of the sample or the export. With a new id, an export is handled again.
        data: A JSON object to merge into the sample's business object.
        type: A file's type, if the provider sends it in a header, as GitHub does.
        header: Another header, as "Name: value".
        copies: Send the same event this many times, to see duplicates.
        local: The `hookwell dev` in this project; the default.
        url: This URL, with the secret in HOOKWELL_SECRET_<SOURCE>.
        stage: This stage's deployed stack, with its own secret. Its handlers treat the event as real.
        yes: With --stage, skip the confirmation prompt.
    """
    config = load_config(find_config(), stage)
    sources = config.to_settings().sources
    if source not in sources:
        raise CommandError(f"there is no source {source!r}; {format_suggestion(source, list(sources))}")
    if event is None:
        return _print_sample_types(sources[source])
    if is_export_file(Path(event)):
        if data or type or header or url or stage or tenant:
            raise CommandError(
                f"{event} is an export, which goes only to `hookwell dev`; only --id and --copies apply to it"
            )
        return _send_export(Path(event), source, config.root, id=id, copies=copies)
    request = build_request(
        sources[source],
        event,
        id=id,
        type=type,
        data=_parse_data_option(data),
        headers=_parse_header_options(header or []),
    )
    try:
        check_tenant_argument(sources[source], tenant)
        request = insert_tenant(sources[source], request, tenant)
    except ValueError as error:
        raise CommandError(f"--tenant: {error}") from None
    if stage:
        destination = _confirm_stack_destination(sources[source], stage, tenant, yes=yes)
    elif url:
        destination = Destination.from_url(url, sources[source], config.root, tenant)
    else:
        destination = Destination.from_dev_server(sources[source], config.root, tenant)

    was_rejected = False
    for _ in range(copies):
        request = replace(request, url=destination.signed_url, received_at=time.time())
        signed_request = sign_request(sources[source], request, destination.secrets)
        reply = destination.send_request(signed_request)
        was_rejected |= reply.status >= 300
        incoming_events = parse_request_events(sources[source], signed_request, destination.secrets[0])
        columns = [
            escape_terminal_text(reply.status, "red" if reply.status >= 300 else "green"),
            escape_terminal_text(source),
            *_format_events(incoming_events),
            escape_terminal_text(reply.body),
        ]
        stdout_console.print(Text("  ").join(columns))
    return int(was_rejected)


def _send_export(path: Path, source: str, root: Path, *, id: str | None, copies: int) -> int:
    event = read_export(path)
    if event.key.source != source:
        raise CommandError(f"{path.name} is an event of {event.key.source!r}, not of {source!r}")
    if id:
        event = replace(event, key=event.key._replace(id=normalize_identifier(id)))
    runtime = DevConnection(root).get_runtime()
    for _ in range(copies):
        for line in format_report(import_event(runtime, event)):
            stdout_console.print(line)
    return 0


def _confirm_stack_destination(source: Source, stage: str, tenant: str | None, *, yes: bool) -> Destination:
    from hookwell_cli.target import Target, connect  # slow to import, and only --stage needs it

    runtime = connect(Target(stage=stage)).runtime
    question = f"The handlers in {stage} will treat this sample event as real. Send it?"
    if not yes and not (sys.stdin.isatty() and Confirm.ask(question, console=stderr_console, default=False)):
        raise CommandError(f"nothing was sent to {stage}; --yes sends it without asking")
    return Destination.from_stack(source, runtime, tenant)


def _print_sample_types(source: Source) -> int:
    if not (types := list_sample_types(source)):
        raise CommandError(f"provider {source.provider!r} has no samples; pass a file that contains the body")
    stdout_console.print(escape_terminal_text("\n".join(types), lines=True))
    return 0


def _parse_data_option(text: str | None) -> dict[str, Any]:
    try:
        value = json.loads(text or "{}")
    except ValueError as error:
        raise CommandError(f"--data is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise CommandError("""--data must be a JSON object, such as '{"amount_paid": 100}'""")
    return value


def _parse_header_options(arguments: list[str]) -> dict[str, str]:
    parts = [argument.partition(":") for argument in arguments]
    if not all(name.strip() and colon for name, colon, _ in parts):
        raise CommandError('write each header as --header "Name: value"')
    return {name.strip().lower(): value.strip() for name, _, value in parts}


def _format_events(events: Sequence[IncomingEvent]) -> Iterator[Text]:
    """Yield the columns for the first event's type and id, and for the number of other events."""
    if events:
        yield escape_terminal_text(events[0].type, "bold")
        yield escape_terminal_text(_format_id(events[0].key.id), "dim")
    if len(events) > 1:
        yield Text(f"and {len(events) - 1:,} more")


def _format_id(event_id: str) -> str:
    """With `id = "none"` ingest generates the id, so the one that is computed here is not the stored one."""
    return "(random id)" if event_id.startswith(RANDOM_ID_PREFIX) else event_id
