"""Serves the page and its answers, to this machine only."""

import json
import threading
import traceback
from collections.abc import Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import resources
from typing import Any

import pydantic

from muzero.explorer.answers import Explorer
from muzero.explorer.questions import Question
from muzero_envs.errors import InputError

_FILES = {
    "/": ("index.html", "text/html"),
    "/style.css": ("style.css", "text/css"),
    "/main.js": ("main.js", "text/javascript"),
    "/tree.js": ("tree.js", "text/javascript"),
    "/edges.js": ("edges.js", "text/javascript"),
}
_MOST_BYTES = 16_384


class Server(ThreadingHTTPServer):
    def __init__(self, explorers: Mapping[str, Explorer], port: int):
        """Port 0 takes a free one."""
        self.explorers, self.lock = explorers, threading.Lock()
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(
                f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
            ) from error
        self.url = f"http://127.0.0.1:{self.server_port}/"


class _Refusal(Exception):
    """Its arguments are the status and the message."""


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        try:
            self._send(HTTPStatus.OK, *self._route())
        except _Refusal as refusal:
            self.send_error(*refusal.args)
        except InputError as error:
            self.send_error(HTTPStatus.BAD_REQUEST, str(error))
        except OSError:
            pass  # The browser has gone.
        except Exception as error:
            traceback.print_exc()
            self.send_error(HTTPStatus.INTERNAL_SERVER_ERROR, f"The search failed: {error}")

    do_POST = do_GET

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        self._send(code, *_as_json({"error": message or HTTPStatus(code).phrase}))

    def log_message(self, format: str, *args: Any) -> None:
        """A running search asks many times a second."""

    def _route(self) -> tuple[bytes, str]:
        # Another site can point its own name at this address, but cannot change this header.
        if self.headers.get("Host", "").split(":")[0].lower() not in ("127.0.0.1", "localhost"):
            raise _Refusal(HTTPStatus.FORBIDDEN, f"Open the page as {self.server.url}")
        explorers, request = self.server.explorers, (self.command, self.path.partition("?")[0])
        if request == ("POST", "/search"):
            question = self._question()
            if question.game not in explorers:
                raise InputError(f"game must be {' or '.join(explorers)}.")
            with self.server.lock:
                return _as_json(explorers[question.game].answer(question))
        if request == ("GET", "/games"):
            return _as_json({game: explorer.description for game, explorer in explorers.items()})
        if self.command == "GET" and request[1] in _FILES:
            name, kind = _FILES[request[1]]
            return (resources.files("muzero.explorer") / "page" / name).read_bytes(), kind
        raise _Refusal(HTTPStatus.NOT_FOUND, "There is only GET /, GET /games and POST /search.")

    def _question(self) -> Question:
        length = self.headers.get("Content-Length", "")
        if not (length.isdecimal() and len(length) < 10 and int(length) <= _MOST_BYTES):
            raise InputError(f"A question needs a Content-Length of at most {_MOST_BYTES:,}.")
        body = self.rfile.read(int(length))
        # A form on another site cannot send this type.
        if self.headers.get_content_type() != "application/json":
            raise _Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "A question is application/json.")
        try:
            return Question.model_validate_json(body)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"])) or "The question"
            raise InputError(f"{where}: {problem['msg']}.") from None

    def _send(self, status: int, body: bytes, kind: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", "default-src 'self'; img-src data:")
        self.end_headers()
        self.wfile.write(body)


def _as_json(answer: Any) -> tuple[bytes, str]:
    return json.dumps(answer).encode(), "application/json"
