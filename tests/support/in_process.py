"""Calls the WSGI apps of loopback servers in the caller's thread, without sockets or thread switches."""

from contextlib import contextmanager
from contextvars import Context
from io import BytesIO
from unittest.mock import patch
from urllib.parse import unquote, urlsplit

from requests.adapters import HTTPAdapter
from urllib3 import HTTPResponse
from werkzeug.test import run_wsgi_app


def call_wsgi_app(app, method, url, headers, body):
    """Return the status code, headers and body of the response. Like a server's thread, `app` has its own context."""
    url, body = urlsplit(url), body.encode() if isinstance(body, str) else body or b""
    environ = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in headers.items()} | {
        "REQUEST_METHOD": method,
        "PATH_INFO": unquote(url.path, "latin-1"),
        "QUERY_STRING": url.query,
        "HTTP_HOST": url.netloc,
        "CONTENT_TYPE": headers.get("Content-Type", ""),
        "CONTENT_LENGTH": str(len(body)),
        "wsgi.url_scheme": url.scheme,
        "wsgi.input": BytesIO(body),
    }
    chunks, status, response_headers = Context().run(run_wsgi_app, app, environ, buffered=True)
    return int(status.split()[0]), list(response_headers), b"".join(chunks)


@contextmanager
def bypass_sockets(*servers):
    """Make `requests` call the apps of `servers` directly. Other URLs and other processes still use sockets."""
    apps_by_origin, send_over_socket = {server.url: server.app for server in servers}, HTTPAdapter.send

    def send_request(adapter, request, **options):
        if not (app := apps_by_origin.get(request.url.removesuffix(request.path_url))):
            return send_over_socket(adapter, request, **options)
        status, headers, body = call_wsgi_app(app, request.method, request.url, request.headers, request.body)
        return adapter.build_response(request, HTTPResponse(BytesIO(body), headers, status, preload_content=False))

    # Loopback needs no proxy, and `requests` would scan the environment for one in every request.
    with (
        patch.object(HTTPAdapter, "send", send_request),
        patch("requests.sessions.get_environ_proxies", lambda *_, **__: {}),
    ):
        yield
