"""A language model behind an OpenAI-compatible server. Each answer is stored, so that none is paid for twice."""

import asyncio
import logging
import os
import random
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import openai

from cnl_ray.config import ResourceSettings, WriterSettings
from cnl_ray.core.errors import InputError, JobError
from cnl_ray.core.prompts import without_thoughts
from cnl_ray.core.seeding import fingerprint
from cnl_ray.files import Location, without_secrets

log = logging.getLogger(__name__)

KEY_VARIABLE = "OPENAI_API_KEY"
_ATTEMPTS = 8
_DEARER = 3  # a stall or nonsense uses up that many attempts, since the first is slow and the second is paid for
_MOST_IN_A_ROW = 5
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 60.0  # seconds
_LISTING_SECONDS = 20
_PROBE_HOLDS_SECONDS = 10
_SHOWN = 300  # characters of what a server says


class Request(NamedTuple):
    prompt: str
    most_tokens: int
    seed: int


class Answer(NamedTuple):
    text: str
    finished: bool
    fault: str | None = None  # why there is none


_PROBE = Request("Say hello.", 8, 0)


class _Failed(Exception):
    def __init__(self, cause: str, attempts: int) -> None:
        super().__init__(cause)
        self.attempts = attempts  # how many it uses up


class Endpoint:
    def __init__(self, writer: WriterSettings, resources: ResourceSettings, store: Location) -> None:
        self.writer, self.resources, self.store = writer, resources, store
        self.url = str(writer.url).rstrip("/").removesuffix("/chat/completions")
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds a character that no key has.")
        self._has_answered, self._failed_in_a_row, self._limit_name = False, 0, "max_tokens"
        self._pace, self._next_start, self._slowed_at, self._probed_at = 0.0, 0.0, 0.0, -float("inf")

    async def check(self) -> None:
        """Asks for the list of models, which costs nothing and sends no text. Not every server has one."""
        async with self._connected():
            try:
                reply = await asyncio.wait_for(self._client.models.with_raw_response.list(), _LISTING_SECONDS)
            except TimeoutError:
                raise self._fatal(f"no answer came in {_LISTING_SECONDS} s") from None
            except openai.APIError as error:
                if isinstance(error, openai.APIConnectionError | openai.AuthenticationError):
                    raise self._fatal(self._cause(error)) from None
                self._warn(f"it gives no list of models, so the requests may fail too: {self._cause(error)}")
                return
        with suppress(ValueError, LookupError, TypeError):
            listed = [model["id"] for model in reply.http_response.json()["data"]]
            if listed and self.writer.model not in listed:  # some servers answer to any name
                self._warn(f"it does not list {self.writer.model!r}, only {self._shown(', '.join(listed))}")

    async def answers(self, requests: Sequence[Request]) -> list[Answer]:
        """A request that fails while others work gets its fault. Where none works, this raises."""
        room, self._probing = asyncio.Semaphore(self.resources.requests), asyncio.Lock()

        async def one(request: Request) -> Answer:
            async with room:
                return await self._answer(request)

        async with self._connected():
            found: list[Answer] = []
            while len(found) < len(requests) and not self._has_answered:  # one at a time, until it is known to work
                found.append(await one(requests[len(found)]))
            try:
                async with asyncio.TaskGroup() as group:
                    tasks = [group.create_task(one(request)) for request in requests[len(found) :]]
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None
        return found + [task.result() for task in tasks]

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[None]:
        transport = openai.DefaultAsyncHttpxClient(follow_redirects=False)  # the text goes to the given address alone
        options: dict[str, Any] = {"max_retries": 0, "timeout": None, "http_client": transport}
        async with openai.AsyncOpenAI(base_url=self.url, api_key=self._key or "none", **options) as self._client:
            yield

    async def _answer(self, request: Request) -> Answer:
        asked = fingerprint(without_secrets(self.url), self.writer.model, self.writer.temperature, request)
        if (file := self.store / f"{asked}.json").exists():
            self._failed_in_a_row = 0
            return Answer(**file.read_json())
        try:
            answer = await self._retried(request, _ATTEMPTS if self._has_answered else _DEARER)
        except _Failed as failure:
            self._failed_in_a_row += failure.attempts < _ATTEMPTS or not self._has_answered  # else it is the prompt
            if self._failed_in_a_row >= _MOST_IN_A_ROW:
                raise self._fatal(f"{_MOST_IN_A_ROW} requests in a row failed: {failure}") from None
            await self._probe()
            return Answer("", False, str(failure))
        self._has_answered, self._failed_in_a_row = True, 0
        file.write_json(answer._asdict())
        return answer

    async def _probe(self) -> None:
        """Tells an outage, which must not become rejected rows, from a request that the server will not answer."""
        async with self._probing:
            if time.monotonic() - self._probed_at > _PROBE_HOLDS_SECONDS:
                try:
                    await self._retried(_PROBE, _DEARER)
                except _Failed as failure:
                    raise self._fatal(str(failure)) from None
                self._probed_at = time.monotonic()

    async def _retried(self, request: Request, attempts: int) -> Answer:
        used = 0
        while True:
            try:
                return await self._ask(request)
            except _Failed as failure:
                if (used := used + failure.attempts) >= attempts:
                    raise
            await asyncio.sleep(_FIRST_PAUSE * 2**used * random.uniform(0.5, 1))

    async def _ask(self, request: Request) -> Answer:
        while (pause := self._next_start - time.monotonic()) > 0:
            await asyncio.sleep(pause)
        started, limit_name, seconds = time.monotonic(), self._limit_name, self.resources.request_seconds
        self._next_start = started + self._pace
        body: dict[str, Any] = {"model": self.writer.model, "messages": [{"role": "user", "content": request.prompt}]}
        body |= {"temperature": self.writer.temperature, "seed": request.seed, limit_name: request.most_tokens}
        try:
            # The client's own limit is on each read, which a server that trickles would never reach.
            reply = await asyncio.wait_for(self._client.chat.completions.with_raw_response.create(**body), seconds)
        except TimeoutError:
            raise _Failed(f"no answer came in {seconds} s (resources.request_seconds)", _DEARER) from None
        except openai.APIError as error:
            if limit_name == "max_tokens" and "max_completion_tokens" in str(
                error.body
            ):  # as OpenAI's newer models ask
                self._limit_name = "max_completion_tokens"
                return await self._ask(request)
            raise self._failure(error, started) from None
        try:
            choice = reply.http_response.json()["choices"][0]
            text = (choice["message"]["content"] or "").encode(errors="replace").decode()
        except (ValueError, LookupError, TypeError, AttributeError):
            raise _Failed(f"the answer is no chat completion: {self._shown(reply.text)!r}", _DEARER) from None
        self._pace *= 0.9
        if request is not _PROBE and not without_thoughts(text).strip():
            advice = "the answer is empty. Switch off the server's reasoning, which may use up the allowance"
            raise _Failed(advice, _ATTEMPTS)  # so it is not stored, and a mended server is asked again
        return Answer(text, choice.get("finish_reason") != "length")

    def _failure(self, error: openai.APIError, started: float) -> Exception:
        status = error.status_code if isinstance(error, openai.APIStatusError) else 500
        if status in (401, 402, 404) or error.code == "insufficient_quota":
            return self._fatal(self._cause(error))
        if isinstance(error, openai.RateLimitError):
            if started >= self._slowed_at:  # the requests that were under way with it tell nothing new
                self._pace, self._slowed_at = min(max(2 * self._pace, _FIRST_PAUSE), _LONGEST_PAUSE), time.monotonic()
            pause = self._pace
            with suppress(ValueError):
                pause = max(pause, min(float(error.response.headers.get("retry-after", 0)), _LONGEST_PAUSE))
            self._next_start = max(self._next_start, time.monotonic() + pause)
        return _Failed(self._cause(error), 1 if status in (408, 429) or status >= 500 else _ATTEMPTS)

    def _cause(self, error: openai.APIError) -> str:
        if not isinstance(error, openai.APIStatusError):
            return f"no server answers ({self._shown(str(error.__cause__ or error))})"
        advice = {
            401: f"it refuses the key in {KEY_VARIABLE}" if self._key else f"it wants a key in {KEY_VARIABLE}",
            404: f"it has no model {self.writer.model!r}, or the address should end in /v1",
            429: "it throttles every request",
        }
        said = f"HTTP {error.status_code}: {self._shown(error.response.text)}"
        return f"{advice[error.status_code]} ({said})" if error.status_code in advice else said

    def _shown(self, text: str) -> str:
        """Servers repeat the key that they refuse."""
        return " ".join((text.replace(self._key, "…") if self._key else text).split())[:_SHOWN]

    def _warn(self, cause: str) -> None:
        log.warning(without_secrets(f"writer.url = {self.url}: {cause}."))

    def _fatal(self, cause: str) -> Exception:
        message = without_secrets(f"writer.url = {self.url}: {cause}.")
        if not self._has_answered:
            return InputError(message)
        return JobError(f"{message} Its answers so far are kept: run the same command to go on.")
