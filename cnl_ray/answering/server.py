"""Serves a desk on loopback, to whoever has its token and to no other site."""

import base64
import hashlib
import json
import re
import secrets
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from socketserver import ThreadingTCPServer

from cnl_ray.answering.desk import Desk
from cnl_ray.core.errors import InputError
from cnl_ray.files import Json, without_secrets

# Any other name may be a site's that has made it resolve to this machine. Any port, since a tunnel may change it.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_MOST_BYTES = 4096


class Server(ThreadingTCPServer):  # HTTPServer would ask a name server for its own name
    daemon_threads = allow_reuse_address = True

    def __init__(self, desk: Desk, port: int = 0) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise InputError(f"--port {port}: cannot listen there: {error}.") from None
        self.desk, self.lock = desk, threading.Lock()
        self.page, self.policy = _page()
        self.query, self.ticket = f"?token={secrets.token_urlsafe(24)}", ""
        self.url = f"http://127.0.0.1:{self.server_address[1]}/{self.query}"

    def url_for_once(self) -> str:
        """For a browser's command line, which the machine's other users can read."""
        self.ticket = f"?ticket={secrets.token_urlsafe(24)}"
        return self.url.replace(self.query, self.ticket)

    def act(self, action: str, given: Json) -> tuple[HTTPStatus, Json]:
        desk = self.desk
        with self.lock:
            if action not in ("view", "finish") and given["turn"] != desk.turn:
                return HTTPStatus.CONFLICT, desk.view()
            match action:
                case "precedents":
                    return HTTPStatus.OK, {"precedents": desk.precedents(given["start"], given["end"])}
                case "answer":
                    desk.answer(given["start"], given["end"], given["type"])
                case "skip":
                    desk.skip()
                case "undo":
                    desk.undo()
                case _ if action not in ("view", "finish"):
                    raise ValueError("there is no such action")
            return HTTPStatus.OK, desk.view()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30  # browsers open connections that they never use

    def handle(self) -> None:
        with suppress(ConnectionError):  # the tab was closed
            super().handle()

    def do_GET(self) -> None:
        if self._has(self.server.query):
            return self._send(HTTPStatus.OK, self.server.page, "text/html")
        if self._has(self.server.ticket):
            self.server.ticket = ""
            return self._send(HTTPStatus.SEE_OTHER, "", Location=f"/{self.server.query}")
        return self._refuse()

    def do_POST(self) -> None:
        if not self._has(self.server.query) or self.headers.get_content_type() != "application/json":
            return self._refuse()
        try:
            if not 0 < (size := int(self.headers.get("Content-Length", 0))) <= _MOST_BYTES:
                raise ValueError("the request is empty or too long")
            given = json.loads(self.rfile.read(size))
            status, reply = self.server.act(given["action"], given)
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            return self._send(HTTPStatus.BAD_REQUEST, f"Nothing was stored: {error}.")
        except OSError as error:
            return self._send(HTTPStatus.INTERNAL_SERVER_ERROR, without_secrets(f"Nothing was stored: {error}."))
        self._send(status, json.dumps(reply), "application/json")
        if given["action"] == "finish":
            self.server.shutdown()
        return None

    def _has(self, query: str) -> bool:
        host = self.headers.get("Host", "")
        is_own = _OWN_HOST.fullmatch(host) and self.headers.get("Origin") in (None, f"http://{host}")
        return bool(query and is_own) and secrets.compare_digest(self.path.encode(), f"/{query}".encode())

    def _refuse(self) -> None:
        self._send(HTTPStatus.FORBIDDEN, "Open the address that cnl-ray review has printed, with its token.")

    def _send(self, status: HTTPStatus, text: str, kind: str = "text/plain", **more: str) -> None:
        body = text.encode()
        headers = {
            "Content-Type": f"{kind}; charset=utf-8",
            "Content-Length": str(len(body)),
            "Content-Security-Policy": self.server.policy,
            "Cache-Control": "no-store",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }
        self.send_response(status)
        for name, value in (headers | more).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Each line would hold the token."""


def _page() -> tuple[str, str]:
    """With a policy that allows its own style and script alone. It holds none of the user's text."""
    page, style, script = (
        (files(__package__) / "assets" / f"page.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
    )
    hashes = [base64.b64encode(hashlib.sha256(source.encode()).digest()).decode() for source in (style, script)]
    policy = (
        f"default-src 'none'; style-src 'sha256-{hashes[0]}'; script-src 'sha256-{hashes[1]}'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return page.replace("<style>", f"<style>{style}").replace("<script>", f"<script>{script}"), policy
