"""An OpenAI-compatible server on loopback, with faults."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.tiny import example

SENTENCES = [" ".join((*sentence.tokens, "then")) for sentence in example("train")[:3]]  # which a tiny tagger can label


def completion(text, finish="stop", **parts):
    message = {"role": "assistant", "content": text} | parts
    return 200, json.dumps({"choices": [{"message": message, "finish_reason": finish}]})


def refusal(message, code=None):
    return 400, json.dumps({"error": {"message": message, "code": code}})


def works(_number, _body):
    return completion("Here they are:\n" + "\n".join(f"{n}. {text}" for n, text in enumerate(SENTENCES, 1)))


class Server(ThreadingHTTPServer):
    """`reply` gives a status and a text for a request's number and body, or None to trickle for ever."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.reply, self.listing = f"http://127.0.0.1:{self.server_port}/v1", works, 200
        self.models, self.seen = "", []
        self.bodies, self.times, self.keys, self.busy, self.most_busy = [], [], set(), 0, 0
        self.lock, self.closed = threading.Lock(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(self.server.listing, self.server.models or f"you sent {self.headers['Authorization']}")

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.bodies.append(body)
            server.times.append(time.monotonic())
            server.keys.add(self.headers["Authorization"])
            number, server.busy = len(server.bodies), server.busy + 1
            server.most_busy = max(server.most_busy, server.busy)
        reply = server.reply(number, body)
        with server.lock:
            server.busy -= 1
        with suppress(OSError):
            self._send(*reply or (200, " "), length=None if reply else 10**6)
            while not reply and not server.closed.wait(0.1):
                self.wfile.write(b" ")

    def _send(self, status, text, length=None):
        self.server.seen.append((self.path, self.headers))
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(text.encode())))
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "0.3")
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
