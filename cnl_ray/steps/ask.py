"""Asks the user's own language model for sentences. On the driver, so that the key goes to no worker."""

import asyncio
import logging
from typing import Any

from cnl_ray.core import prompts
from cnl_ray.core.seeding import seed_for
from cnl_ray.engine.processes import in_background, progress_bar
from cnl_ray.engine.work import Source
from cnl_ray.files import Location
from cnl_ray.steps.write import Writing
from cnl_ray.store import shards
from cnl_ray.store.shards import Row

log = logging.getLogger(__name__)

_TOKENS_A_SENTENCE = 120
_SEEDS = 2**31  # what every server takes


def endpoint_of(options: Any, root: Location) -> Any:
    from cnl_ray.models.generators.endpoint import Endpoint

    return Endpoint(options.writer, options.resources, root / "answers")


def awaited(coroutine: Any) -> Any:
    """On a thread, since the caller may be a notebook with a loop of its own."""
    return in_background(lambda: asyncio.run(coroutine)).result()


class Ask(Writing, Source):
    settings = (
        *("writer.url", "writer.model", "writer.samples", "writer.temperature", "selection.rare_boost"),
        *("data.max_words", "language", "seed", "resources.requests", "resources.request_seconds"),
    )

    @classmethod
    def preflight(cls, options: Any, root: Location) -> None:
        awaited(endpoint_of(options, root).check())

    def __call__(self, _inputs: object) -> int:
        from cnl_ray.models.generators.endpoint import Request

        endpoint, seed = endpoint_of(self.options, self.space.root), self.options.seed
        faults: list[str] = []
        with progress_bar(self.step.title, self.profile.sources, "request") as bar:
            for shard in self.shards("train"):
                rows = [row for row in shards.read_table(shard).to_pylist() if not row["left_out"]]
                if not (target := self.folder / shard.name).exists():
                    drafts = list(map(self.samples, rows))
                    requests = [
                        Request(
                            self.prompt(row, rows, len(own)),
                            _TOKENS_A_SENTENCE * (len(own) + 1),
                            seed_for(seed, row["number"]) % _SEEDS,
                        )
                        for row, own in zip(rows, drafts, strict=True)
                    ]
                    answers = list(zip(drafts, awaited(endpoint.answers(requests)), strict=True))
                    faults += [answer.fault for _, answer in answers if answer.fault]
                    shards.write_rows((row for each in answers for row in self._rows(*each)), shards.DRAFTS, target)
                bar.update(len(rows))
        if faults:
            log.warning(
                f"{self.folder}: {len(faults)} requests got no answer, so their rows are rejected: {faults[-1]}"
            )
        return self.profile.sources

    def _rows(self, drafts: list[Row], answer: Any) -> list[Row]:
        lines = prompts.sentences_in(answer.text, self.profile.types)
        lacking = {"reason": "no_answer", "detail": answer.fault or "too few sentences", "raw_text": answer.text}
        read = [self.read(line, answer.finished or place < len(lines)) for place, line in enumerate(lines, 1)]
        for row in read:
            if len(row.get("tokens", ())) > self.options.data.max_words:
                row["reason"] = "too_long"
        return [draft | (read[place] if place < len(read) else lacking) for place, draft in enumerate(drafts)]
