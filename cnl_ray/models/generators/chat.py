"""OpenAI's chat protocol as servers speak it: who gets which key, the fields of a request, and what comes back."""

import json
import os
import re
from collections.abc import Sequence
from enum import IntEnum
from ipaddress import ip_address
from typing import NamedTuple

import httpx2

from cnl_ray.config import WriterSettings
from cnl_ray.core.errors import InputError
from cnl_ray.core.prompts import has_thoughts
from cnl_ray.files import Json

_OWN_KEY, _OPENAI_KEY = "CNL_RAY_WRITER_KEY", "OPENAI_API_KEY"
_OPENAI_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_ROOM_FOR_THOUGHT = 4096  # tokens
_SWITCHES = ("reasoning_effort", "chat_template_kwargs")  # Ollama's and OpenAI's; vLLM's and llama-server's
# The fields that a request can do without, by the word with which a server refuses each.
_DISPENSABLE = {name: name for name in ("seed", "temperature", *_SWITCHES)} | {"max_completion_tokens": "max_tokens"}


class Address:
    """Not through OpenAI's client, which sends keys and headers from the environment to whichever host it is given."""

    def __init__(self, url: str) -> None:
        base, mark, query = url.partition("?")
        self._base, self._query = base.rstrip("/").removesuffix("/chat/completions"), mark + query
        try:
            parts = httpx2.URL(self._base)
            self._is_local = _is_loopback(parts.host)
        except (httpx2.InvalidURL, ValueError) as error:
            raise InputError(f"setting writer.url: {error}.") from None
        self._is_openai = parts.scheme == "https" and f".{parts.host}".endswith(".api.openai.com")
        self.is_azure = "api-version=" in query
        takes_openai_key = (self._is_openai or self._is_local) and not _variable(_OWN_KEY)
        self.key_variable = _OPENAI_KEY if takes_openai_key else _OWN_KEY
        self.key = _variable(self.key_variable)

    def url(self, path: str = "") -> str:
        return self._base + path + self._query

    def client(self) -> httpx2.AsyncClient:
        headers = {"Authorization": f"Bearer {self.key or 'none'}", "api-key": self.key if self.is_azure else ""}
        if self._is_openai:
            headers |= {name: _variable(variable) for name, variable in _OPENAI_ACCOUNT.items()}
        limits = httpx2.Limits(max_connections=None)
        return httpx2.AsyncClient(
            headers={name: value for name, value in headers.items() if value},
            # With a transport of its own, it takes no proxy from the environment, which would see the key.
            transport=httpx2.AsyncHTTPTransport(limits=limits) if self._is_local else None,
            follow_redirects=False,  # the text goes to the given address alone
            limits=limits,
            timeout=None,
        )


def _variable(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"{name} holds a character that no key has.")
    return value


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Request(NamedTuple):
    prompt: str
    most_tokens: int
    seed: int


# Where the first is cut, the second has room, and another draw.
GREETINGS = (Request("Say hello.", 256, 0), Request("Say hello.", _ROOM_FOR_THOUGHT, 1))


class Thinking(IntEnum):
    """What a request does about it. Each step is taken once the one before has left an answer cut."""

    IGNORED = 0
    SWITCHED_OFF = 1
    GIVEN_ROOM = 2


class Fields:
    def __init__(self, writer: WriterSettings) -> None:
        self.writer = writer
        self.extra: Json = json.loads(writer.extra or "{}")

    def of(self, request: Request, thinking: Thinking, refused: Sequence[str]) -> Json:
        """`refused` names a field once for each time that the server has refused it."""
        has_newer_name = "max_tokens" in refused or "max_completion_tokens" in self.extra
        room = _ROOM_FOR_THOUGHT if thinking is Thinking.GIVEN_ROOM else 0
        fields: Json = {"temperature": self.writer.temperature, "seed": request.seed}
        limit_name = "max_completion_tokens" if has_newer_name else "max_tokens"
        fields[limit_name] = request.most_tokens + room
        if thinking:
            fields |= {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
        fields = {name: value for name, value in fields.items() if name not in refused}
        if refused.count("reasoning_effort") == 1:
            fields["reasoning_effort"] = "low"  # the least that a model takes which must think
        fields = {name: value for name, value in (fields | self.extra).items() if value is not None}
        if request in GREETINGS:  # a lower limit of the user's would make any model seem to think
            fields[limit_name] = max(fields.get(limit_name, 0), request.most_tokens)
        return fields | {"model": self.writer.model, "messages": [{"role": "user", "content": request.prompt}]}

    def blamed(self, sent: Json, complaint: str) -> list[str]:
        """Our own fields that it names, or else the switches, since not every server says what it refuses."""
        ours = sent.keys() - self.extra.keys()
        named = [name for word, name in _DISPENSABLE.items() if name in ours and re.search(rf"\b{word}\b", complaint)]
        return named or [name for name in _SWITCHES if name in ours]


class Reply(NamedTuple):
    text: str
    finish_reason: str | None
    shows_thought: bool


def reply_in(response: httpx2.Response) -> Reply | None:
    """None where it is no chat completion."""
    try:
        body = response.json()
        if response.status_code == 400 and body["error"].get("code") == "content_filter":  # Azure, of a prompt
            return Reply("", "content_filter", False)
        if response.status_code == 400 and "output limit was reached" in response.text:  # OpenAI, in mid-thought
            return Reply("", "length", True)
        choice = body["choices"][0]
        if (reason := choice.get("finish_reason")) == "content_filter":
            return Reply("", reason, False)
        message = choice["message"]
        text = (message.get("content") or "").encode(errors="replace").decode()
        apart = message.get("reasoning") or message.get("reasoning_content")
        hidden = ((body.get("usage") or {}).get("completion_tokens_details") or {}).get("reasoning_tokens")
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return Reply(text, reason, bool(apart or hidden or has_thoughts(text))) if response.is_success else None
