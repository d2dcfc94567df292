"""The editor's web server. It listens on the loopback interface, and requires the access token."""

import logging
import mimetypes
import socket
from collections.abc import Callable
from functools import partial
from http import HTTPStatus

from flask import Flask, Response, abort, request
from waitress import create_server
from werkzeug.exceptions import HTTPException

from cocut.editor.access import Credentials
from cocut.editor.routes import Routes
from cocut.editor.session import Session
from cocut.editor.worker import SegmentationWorker
from cocut.models.errors import CocutError, format_os_error
from cocut.ranker.parallel.threads import limit_threads

LOOPBACK = "127.0.0.1"
MAX_REQUEST_BYTES = 20_000_000
REQUEST_THREAD_COUNT = 8
SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

ErrorResponse = tuple[dict[str, str | None], int]


@limit_threads()  # on small arrays and a busy machine, more threads only wait for each other
def run_server(session: Session, port: int, on_ready: Callable[[str], None]) -> None:
    """Serve until Ctrl-C. `on_ready` receives the page's URL once the port is open."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise CocutError(f"port {port} is taken or not allowed; choose another --port") from error
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    port = listener.getsockname()[1]
    credentials = Credentials.create(session.output_directory, port)
    worker = SegmentationWorker(session)
    app = create_app(session, worker, credentials)
    server = create_server(app, sockets=[listener], threads=REQUEST_THREAD_COUNT)
    worker.start()
    try:
        on_ready(f"http://{LOOPBACK}:{port}/{credentials.token}/")
        server.run()
    finally:
        worker.stop()


def create_app(session: Session, worker: SegmentationWorker, credentials: Credentials) -> Flask:
    mimetypes.add_type("text/javascript", ".js")  # the Windows registry may map it otherwise
    prefix = f"/{credentials.token}"
    app = Flask(__name__, static_url_path=f"{prefix}/static")
    app.config.update(TRUSTED_HOSTS=[LOOPBACK, "localhost"], MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES)
    app.before_request(partial(_check_access, credentials))
    app.after_request(_add_security_headers)
    for error_type in (CocutError, OSError, HTTPException):
        app.register_error_handler(error_type, _create_error_response)
    app.get(f"{prefix}/", endpoint="page")(lambda: app.send_static_file("index.html"))
    api = Routes(session, worker, credentials).create_blueprint()
    app.register_blueprint(api, url_prefix=f"{prefix}/api")
    return app


def _check_access(credentials: Credentials) -> ErrorResponse | None:
    """Require the token. A link may open the page, but only the page may request anything else."""
    origin = request.host_url.removesuffix("/")
    if not credentials.is_authorized(request.path):
        message = (
            "The access token is missing or expired. Open the address that cocut edit printed."
        )
        return {"error": message, "nonce": credentials.nonce}, HTTPStatus.FORBIDDEN
    is_other_site = request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
    is_page = request.endpoint == "page"
    if request.headers.get("Origin", origin) != origin or (is_other_site and not is_page):
        abort(HTTPStatus.FORBIDDEN, "The editor serves only its own page")
    return None


def _add_security_headers(response: Response) -> Response:
    response.headers.update(SECURITY_HEADERS)
    return response


def _create_error_response(error: Exception) -> ErrorResponse:
    if isinstance(error, HTTPException):
        return {"error": error.description}, error.code or HTTPStatus.INTERNAL_SERVER_ERROR
    if isinstance(error, OSError):  # the page retries this status
        return {"error": format_os_error(error)}, HTTPStatus.INSUFFICIENT_STORAGE
    return {"error": str(error)}, HTTPStatus.BAD_REQUEST
