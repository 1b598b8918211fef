"""Runs moto as an HTTP server on the loopback interface, so that several processes can share it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from threading import Condition, Thread
from typing import TYPE_CHECKING

from moto.core.model_instances import reset_model_data
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, MotoRequestHandler, create_backend_app
from werkzeug.exceptions import Forbidden
from werkzeug.serving import make_server
from werkzeug.wrappers import Response

from hookwell.local.direct_routing import Route, call_handler, can_route
from hookwell.local.environment import LOOPBACK_ADDRESS
from hookwell.local.moto_journal import MotoJournal
from hookwell.local.moto_patches import patch_moto
from hookwell.local.moto_requests import MotoRequest
from hookwell.local.table_dump import DUMP_PATH_PREFIX, dump_event_items

if TYPE_CHECKING:
    from wsgiref.types import StartResponse, WSGIEnvironment

_SHUTDOWN_POLL_INTERVAL_SECONDS = 0.1
_BROWSER_HEADERS = {"HTTP_ORIGIN", "HTTP_SEC_FETCH_SITE"}


@contextmanager
def run_moto_server() -> Iterator[MotoServer]:
    """Serve moto on a free port from a background thread, and yield the server."""
    with patch_moto() as request_lock:
        application = MotoServer(request_lock)
        server = make_server(LOOPBACK_ADDRESS, 0, application, threaded=True, request_handler=_SilentHandler)
        application.endpoint = f"http://{LOOPBACK_ADDRESS}:{server.port}"
        Thread(
            target=server.serve_forever, args=(_SHUTDOWN_POLL_INTERVAL_SECONDS,), name="moto", daemon=True
        ).start()
        try:
            yield application
        finally:
            server.shutdown()


class _SilentHandler(MotoRequestHandler):
    def log_request(self, *_: object) -> None:
        pass


class MotoServer:
    """moto's WSGI application, with requests serialized and those from browsers rejected."""

    endpoint: str

    def __init__(self, request_lock: Condition) -> None:
        self._application = DomainDispatcherApplication(create_backend_app)
        self._request_lock = request_lock
        self._journal: MotoJournal | None = None

    @contextmanager
    def use_journal(self, journal: MotoJournal) -> Iterator[str | None]:
        """Restore `journal`, yield its warning if there is one, and save each write during the block."""
        with self._request_lock:
            warning, self._journal = journal.restore(self._dispatch), journal
        try:
            yield warning
        finally:
            with self._request_lock:
                journal.write_snapshot()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        # moto stores the secrets, yet checks no credentials and allows every CORS origin.
        host = environ.get("HTTP_HOST", "").partition(":")[0]
        if host not in (LOOPBACK_ADDRESS, "localhost") or environ.keys() & _BROWSER_HEADERS:
            return Forbidden("Only local, non-browser clients are allowed.")(environ, start_response)
        with self._request_lock:
            if (path := environ["PATH_INFO"]).startswith(DUMP_PATH_PREFIX):
                start_response("200 OK", [("content-type", "application/json")])
                return [dump_event_items(path.removeprefix(DUMP_PATH_PREFIX))]
            request = MotoRequest.from_environ(environ)
            response = (
                self._journal.record(request, self._dispatch) if self._journal else self._dispatch(request)
            )
        start_response(response.status, response.headers.to_wsgi_list())
        return [response.data]

    def _dispatch(self, request: MotoRequest) -> Response:
        try:
            if route := _find_route(request):
                status, headers, body = call_handler(route, request.body)
                return Response(body, status, headers)
            return Response.from_app(self._application, request.to_environ(), buffered=True)
        finally:
            reset_model_data()  # moto would retain every version of every item for its dashboard


def _find_route(request: MotoRequest) -> Route | None:
    """Return the route to the handler of `request`, or None if it needs moto's Flask application."""
    variables, (access_key, region, service) = request.variables, request.credential_scope
    is_json = variables.get("CONTENT_TYPE", "").startswith("application/x-amz-json")
    if (
        is_json
        and "HTTP_X_MOTO_ACCOUNT_ID" not in variables
        and can_route(service, request.operation, access_key)
    ):
        return Route(service, region, request.operation, f"http://{variables['HTTP_HOST']}/")
    return None
