"""A language model behind an OpenAI-compatible server. Each answer is stored, so that none is paid for twice."""

import asyncio
import logging
import random
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import httpx2

from cnl_ray.config import ResourceSettings, WriterSettings
from cnl_ray.core.errors import InputError, JobError
from cnl_ray.core.prompts import has_thoughts, without_thoughts
from cnl_ray.core.seeding import fingerprint
from cnl_ray.files import Location, without_secrets
from cnl_ray.models.generators.chat import GREETINGS, Address, Fields, Reply, Request, Thinking, reply_in

log = logging.getLogger(__name__)

_ATTEMPTS = 8
_DEARER = 3  # a stall or nonsense uses up that many attempts, since the first is slow and the second is paid for
_MOST_IN_A_ROW = 5
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 60.0  # seconds
_LISTING_SECONDS = 20
_PROBE_HOLDS_SECONDS = 10
_SHOWN = 300  # characters of what a server says


class Answer(NamedTuple):
    text: str
    finished: bool
    fault: str | None = None  # why there is none
    filtered: bool = False  # the server's content filter has withheld it


_PROBE = Request("Say hello.", 8, 0)


class _Failed(Exception):
    def __init__(self, cause: str, attempts: int) -> None:
        super().__init__(cause)
        self.attempts = attempts  # how many it uses up


class Endpoint:
    def __init__(self, writer: WriterSettings, resources: ResourceSettings, store: Location) -> None:
        self.writer, self.resources, self.store = writer, resources, store
        self.address, self.fields = Address(str(writer.url)), Fields(writer)
        self._has_answered, self._has_stored, self._failed_in_a_row = False, False, 0
        self._pace, self._next_start, self._slowed_at, self._probed_at = 0.0, 0.0, 0.0, -float("inf")
        self._thinking = Thinking.IGNORED
        self._thinks: bool | None = None  # where it is left to itself; None until an answer shows
        self._refused: tuple[str, ...] = ()

    async def check(self) -> None:
        """Asks for the list of models, which costs nothing and sends no text. Not every server has one."""
        async with self.address.client() as client:
            try:
                response = await asyncio.wait_for(client.get(self.address.url("/models")), _LISTING_SECONDS)
            except TimeoutError:
                raise self._fatal(f"no answer came in {_LISTING_SECONDS} s") from None
            except httpx2.RequestError as error:
                raise self._fatal(self._silence(error)) from None
        if response.status_code == 401:
            raise self._fatal(self._cause(response))
        if self.address.is_azure:  # its address names a deployment, which has no list
            return
        if not response.is_success:
            self._warn(f"it gives no list of models, so the requests may fail too: {self._cause(response)}")
        with suppress(ValueError, LookupError, TypeError):
            listed = [model["id"] for model in response.json()["data"]]
            if listed and self.writer.model not in listed:  # some servers answer to any name
                self._warn(f"it does not list {self.writer.model!r}, only {self._shown(', '.join(listed))}")

    async def answers(self, requests: Sequence[Request]) -> list[Answer]:
        """A request that fails while others work gets its fault. Where none works, this raises."""
        room, self._probing = asyncio.Semaphore(self.resources.requests), asyncio.Lock()

        async def one(request: Request) -> Answer:
            async with room:
                return await self._answer(request)

        async with self.address.client() as self._client:
            found: list[Answer] = []
            while len(found) < len(requests) and not self._has_answered:  # one at a time, until it is known to work
                found.append(await one(requests[len(found)]))
            try:
                async with asyncio.TaskGroup() as group:
                    tasks = [group.create_task(one(request)) for request in requests[len(found) :]]
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None
        return found + [task.result() for task in tasks]

    async def _answer(self, request: Request) -> Answer:
        asked = (without_secrets(self.address.url()), self.writer.model, self.writer.temperature, request)
        file = self.store / f"{fingerprint(*asked, *sorted(self.fields.extra.items()))}.json"
        try:
            if answer := await self._stored(file):
                self._has_stored, self._failed_in_a_row = True, 0
                return answer
            answer = await self._past_thought(request)
        except _Failed as failure:
            is_the_prompt = failure.attempts >= _ATTEMPTS and (self._has_answered or self._has_stored)
            self._failed_in_a_row += not is_the_prompt
            if self._failed_in_a_row >= _MOST_IN_A_ROW:
                raise self._fatal(f"{_MOST_IN_A_ROW} requests in a row failed: {failure}") from None
            await self._probe()
            return Answer("", False, str(failure))
        self._has_answered, self._failed_in_a_row = True, 0
        file.write_json(answer._asdict() | {"checked": True})
        return answer

    async def _stored(self, file: Location) -> Answer | None:
        """None also where the file is damaged, or may hold thoughts, as those of the first release may."""
        try:
            stored = file.read_json() if file.exists() else {}
        except ValueError:
            return None
        match stored:
            case {"text": str(text), "finished": bool(finished)}:
                if not (finished or stored.get("checked") or has_thoughts(text)):
                    if await self._may_think():
                        return None
                    file.write_json(stored | {"checked": True})
                return Answer(text, finished, filtered=bool(stored.get("filtered")))
        return None

    async def _past_thought(self, request: Request) -> Answer:
        """A cut answer counts only from a model that does not think: where a template opens <think>, no tag shows."""
        while True:
            thinking = self._thinking
            reply = await self._retried(request, thinking, _ATTEMPTS if self._has_answered else _DEARER)
            if reply.finish_reason == "content_filter":
                return Answer("", False, filtered=True)
            finished, has_text = reply.finish_reason != "length", bool(without_thoughts(reply.text).strip())
            if reply.shows_thought or not (finished or has_text):
                self._thinks = True
            elif finished and self._thinks is None:
                self._thinks = False
            if has_text and (finished or not await self._may_think()):
                return Answer(reply.text, finished)
            if finished:
                raise _Failed("the answer is empty", _ATTEMPTS)
            if thinking is Thinking.GIVEN_ROOM:
                advice = "the answer is cut and may be thought: switch reasoning off or raise the limit in writer.extra"
                raise _Failed(advice, _DEARER)
            self._thinking = max(self._thinking, Thinking(thinking + 1))

    async def _may_think(self) -> bool:
        """A model that ends an answer without a trace of thought does not."""
        if self._thinks is None:
            for greeting in GREETINGS:
                reply = await self._retried(greeting, Thinking.IGNORED, _DEARER)
                if reply.shows_thought or reply.finish_reason != "length":
                    break
            self._thinks = self._thinks or reply.shows_thought or reply.finish_reason == "length"
        return self._thinks

    async def _probe(self) -> None:
        """Tells an outage, which must not become rejected rows, from a request that the server will not answer."""
        async with self._probing:
            if time.monotonic() - self._probed_at > _PROBE_HOLDS_SECONDS:
                try:
                    await self._retried(_PROBE, self._thinking, _DEARER)
                except _Failed as failure:
                    raise self._fatal(str(failure)) from None
                self._probed_at = time.monotonic()

    async def _retried(self, request: Request, thinking: Thinking, attempts: int) -> Reply:
        used = 0
        while True:
            try:
                return await self._ask(request, thinking, self._refused)
            except _Failed as failure:
                if (used := used + failure.attempts) >= attempts:
                    raise
            await asyncio.sleep(_FIRST_PAUSE * 2**used * random.uniform(0.5, 1))

    async def _ask(self, request: Request, thinking: Thinking, refused: tuple[str, ...]) -> Reply:
        while (pause := self._next_start - time.monotonic()) > 0:
            await asyncio.sleep(pause)
        started, seconds = time.monotonic(), self.resources.request_seconds
        self._next_start = started + self._pace
        url, body = self.address.url("/chat/completions"), self.fields.of(request, thinking, refused)
        try:
            # The client's own limit is on each read, which a server that trickles would never reach.
            response = await asyncio.wait_for(self._client.post(url, json=body), seconds)
        except TimeoutError:
            raise _Failed(f"no answer came in {seconds} s (resources.request_seconds)", _DEARER) from None
        except httpx2.RequestError as error:
            raise _Failed(self._silence(error), 1) from None
        if reply := reply_in(response):
            self._pace *= 0.9
            # Only now, since a complaint about a prompt may quote a word such as "seed".
            if len(refused) > len(self._refused):
                if "temperature" in refused and "temperature" not in self._refused:
                    self._warn("it refuses writer.temperature, so its own holds")
                self._refused = refused
            return reply
        if response.status_code in (400, 422) and (blamed := self.fields.blamed(body, response.text)):
            return await self._ask(request, thinking, (*refused, *blamed))
        raise self._failure(response, started)

    def _failure(self, response: httpx2.Response, started: float) -> Exception:
        status = response.status_code
        if response.is_success:
            return _Failed(f"the answer is no chat completion: {self._shown(response.text)!r}", _DEARER)
        if status in (401, 402, 404) or '"insufficient_quota"' in response.text:
            return self._fatal(self._cause(response))
        if status == 429:
            if started >= self._slowed_at:  # the requests that were under way with it tell nothing new
                self._pace, self._slowed_at = min(max(2 * self._pace, _FIRST_PAUSE), _LONGEST_PAUSE), time.monotonic()
            pause = self._pace
            with suppress(ValueError):
                pause = max(pause, min(float(response.headers.get("retry-after", 0)), _LONGEST_PAUSE))
            self._next_start = max(self._next_start, time.monotonic() + pause)
        return _Failed(self._cause(response), 1 if status in (408, 429) or status >= 500 else _ATTEMPTS)

    def _cause(self, response: httpx2.Response) -> str:
        advice = {
            401: f"it {'refuses the' if self.address.key else 'wants a'} key in {self.address.key_variable}",
            404: f"it has no model {self.writer.model!r}, or the address should end in /v1",
            429: "it throttles every request",
        }
        said = f"HTTP {response.status_code}: {self._shown(response.text)}"
        return f"{advice[response.status_code]} ({said})" if response.status_code in advice else said

    def _silence(self, error: httpx2.RequestError) -> str:
        return f"no server answers ({self._shown(str(error) or type(error).__name__)})"

    def _shown(self, text: str) -> str:
        """Servers repeat the key that they refuse."""
        return " ".join((text.replace(self.address.key, "…") if self.address.key else text).split())[:_SHOWN]

    def _warn(self, cause: str) -> None:
        log.warning(without_secrets(f"writer.url = {self.address.url()}: {cause}."))

    def _fatal(self, cause: str) -> Exception:
        message = without_secrets(f"writer.url = {self.address.url()}: {cause}.")
        if not self._has_answered:
            return InputError(message)
        return JobError(f"{message} Its answers so far are kept: run the same command to go on.")
