"""The Overview page."""

from functools import partial

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from hookwell.local.table_dump import fetch_records
from hookwell.operations import Operations
from hookwell.operations.activity import Activity, count_local_activity, read_deployed_activity
from hookwell.operations.metric_history import Window
from hookwell_cli.console.charts import PERIODS, build_chart
from hookwell_cli.console.context import ConsoleContext


def show_overview(context: ConsoleContext, request: Request) -> Response:
    period_key = request.query_params.get("last", "24h")
    if (period := PERIODS.get(period_key)) is None:
        raise HTTPException(400, f"last must be one of {', '.join(PERIODS)}; got {period_key!r}")
    operations = context.operations
    activity = _read_activity(operations, period.get_window(context.now))
    open_sources = {source for source, _ in activity.open_counts}
    return context.renderer.render_page(
        "overview",
        periods=PERIODS,
        period=period,
        activity=activity,
        build_chart=partial(build_chart, activity, period),
        removed_sources=sorted(open_sources - operations.runtime.settings.sources.keys()),
        spooled_count=operations.events.count_spooled(),
        paused=operations.pauses.list_paused(),
        notices=context.notices.get_notices(request.query_params),
    )


def _read_activity(operations: Operations, window: Window) -> Activity:
    runtime = operations.runtime
    if operations.log_file is None:
        return read_deployed_activity(runtime, window)
    records = fetch_records(runtime.aws.dynamodb.meta.endpoint_url, runtime.resources.table)
    return count_local_activity(runtime, window, records, operations.log_file)
