"""Asks the user's own language model for sentences. On the driver, so that the key goes to no worker."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Coroutine
from typing import TYPE_CHECKING, TypeVar

from cnl_ray.config import Settings
from cnl_ray.core import prompts
from cnl_ray.engine.processes import in_background, progress_bar
from cnl_ray.engine.step import Amounts, Source, Work
from cnl_ray.files import Location
from cnl_ray.run import shards
from cnl_ray.run.shards import Row
from cnl_ray.steps.write import Writing

if TYPE_CHECKING:
    from cnl_ray.models.generators.endpoint import Answer, Endpoint

log = logging.getLogger(__name__)

Result = TypeVar("Result")
_TOKENS_A_SENTENCE = 120
_SECONDS_A_REQUEST = 10  # a guess, for the estimate
_SEEDS = 2**31  # what every server takes


def awaited(coroutine: Coroutine[object, object, Result]) -> Result:
    """On a thread, since the caller may be a notebook with a loop of its own."""
    return in_background(lambda: asyncio.run(coroutine)).result()


def _sources_in(shard: Location) -> list[Row]:
    return [row for row in shards.rows_of([shard]) if not row["left_out"]]


def is_unanswered(row: Row) -> bool:
    """Its request got no answer, so none is stored. An answer with too few sentences leaves its text."""
    return row["reason"] == "no_answer" and not row["raw_text"]


class Ask(Writing, Source[object]):
    def configure(self, settings: Settings) -> None:
        super().configure(settings)
        self.max_words, self.resources = settings.data.max_words, settings.resources

    def work(self, rows: float, amounts: Amounts) -> Work:
        seconds = rows * _SECONDS_A_REQUEST / self.resources.requests
        return Work(rows * self.writer.samples * amounts.boost, seconds=seconds)

    def endpoint(self, root: Location) -> Endpoint:
        from cnl_ray.models.generators.endpoint import Endpoint

        return Endpoint(self.writer, self.resources, root / "answers")

    def preflight(self, root: Location) -> None:
        awaited(self.endpoint(root).check())

    def __call__(self, _inputs: object) -> int:
        endpoint, faults = self.endpoint(self.space.root), list[str]()
        with progress_bar(self.title, self.profile.sources, "request") as bar:
            for shard in self.shards("train"):
                sources = _sources_in(shard)
                if not (target := self.folder / shard.name).exists():
                    shards.write_rows(rows := self._written(sources, endpoint), shards.DRAFTS, target)
                    faults += {row["source_id"]: row["detail"] for row in rows if is_unanswered(row)}.values()
                bar.update(len(sources))
        if faults:
            log.warning(f"{self.folder}: {len(faults)} requests got no answer, and a rerun asks again: {faults[-1]}")
        return self.profile.sources

    def unanswered(self, root: Location) -> int:
        rows = shards.read_rows(self.folder_in(root), columns=["source_id", "reason", "raw_text"])
        return len({row["source_id"] for row in rows if is_unanswered(row)})

    def ask_again(self) -> list[Location]:
        """What got no answer before. Returns the shards for which more answers are now stored."""
        endpoint, outdated = self.endpoint(self.space.root), []
        for shard in self.shards("train"):
            lacking = sum(map(is_unanswered, shards.rows_of([self.folder / shard.name], ["reason", "raw_text"])))
            if lacking and sum(map(is_unanswered, self._written(_sources_in(shard), endpoint))) < lacking:
                outdated.append(self.folder / shard.name)
        return outdated

    def _written(self, sources: list[Row], endpoint: Endpoint) -> list[Row]:
        from cnl_ray.models.generators.endpoint import Request

        drafts = list(map(self.samples, sources))
        requests = [
            Request(prompt, _TOKENS_A_SENTENCE * (len(own) + 1), self.seed_of(source) % _SEEDS)
            for source, own, prompt in zip(sources, drafts, self.requests(sources, map(len, drafts)), strict=True)
        ]
        answers = zip(drafts, awaited(endpoint.answers(requests)), strict=True)
        return [row for own, answer in answers for row in self._rows(own, answer)]

    def _rows(self, drafts: list[Row], answer: Answer) -> list[Row]:
        if answer.filtered:
            return [draft | {"reason": "filtered"} for draft in drafts]
        lines = prompts.sentences_in(answer.text, self.profile.types)
        lacking = {"reason": "no_answer", "detail": answer.fault or "too few sentences", "raw_text": answer.text}
        read = [self.read(line, answer.finished or place < len(lines)) for place, line in enumerate(lines, 1)]
        for row in read:
            if len(row.get("tokens", ())) > self.max_words:
                row["reason"] = "too_long"
        return [draft | (read[place] if place < len(read) else lacking) for place, draft in enumerate(drafts)]
