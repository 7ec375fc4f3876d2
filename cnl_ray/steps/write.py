"""Has a language model write sentences after the gold ones. What it writes has no labels yet."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from cnl_ray.config import Settings
from cnl_ray.core import prompts
from cnl_ray.core.filters import has_loop, leaks_marker
from cnl_ray.core.language import strays_into_english
from cnl_ray.core.seeding import seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.splitting import Splitter
from cnl_ray.core.template import Word
from cnl_ray.engine.step import Amounts, Work
from cnl_ray.formats import sentence_starts, spaced
from cnl_ray.run.shards import Row
from cnl_ray.steps.drafting import Sampler, Sampling

if TYPE_CHECKING:
    from cnl_ray.models.checks import Described

_MOST_SHOWN = 64  # sentences of a shard, from which a prompt draws its examples


class Writing(Sampler):
    """What a local writer and one behind an endpoint have in common."""

    strategy = "continuation"

    def configure(self, settings: Settings) -> None:
        super().configure(settings)
        self.writer, self.language = settings.writer, settings.language

    @cached_property
    def splitter(self) -> Splitter:
        return Splitter.learn(self.profile.words)

    def samples(self, source: Row) -> list[Row]:
        return self.drafts(source, self.writer.samples)

    def seed_of(self, source: Row, *more: object) -> int:
        """Not by its number, which moves when an earlier sentence gets its first entity."""
        return seed_for(self.seed, source["id"], *more)

    def requests(self, sources: list[Row], counts: Iterable[int]) -> Iterator[str]:
        sentences = list(map(Sentence.from_row, sources))
        for place, count in enumerate(counts):
            others = [sentences[place - back] for back in range(min(len(sentences), _MOST_SHOWN))]
            seed = self.seed_of(sources[place], "prompt")
            yield prompts.request(sentences[place], others, count, self.profile.types, _text_of, seed)

    def read(self, raw: str, finished: bool) -> Row:
        text = " ".join(raw.split())
        if not finished or not text:
            return {"reason": "unfinished", "raw_text": raw}
        if leaks_marker(text):
            return {"reason": "leaked_marker", "raw_text": raw}
        if strays_into_english(text, self.language):
            return {"reason": "wrong_language", "raw_text": raw}
        tokens = self.splitter.split(text)
        loops = has_loop(list(map(Word, tokens)), self.splitter.by_character)
        return {"tokens": tokens, "entities": [], "reason": "loop" if loops else None}


def _text_of(sentence: Sentence) -> str:
    return " ".join("".join(spaced(sentence)).split())


class Write(Writing, Sampling):
    models = {"writer": "causal"}
    cost, least_gpu, ends_stream = 3.0, 0.5, True

    def fault(self, model: Described, labels: Sequence[str]) -> str | None:
        if self.writer.prompt == "instruct" and not model.tokenizer.chat_template:
            return "it has no chat template, which writer.prompt = instruct needs"
        return None

    def work(self, rows: float, amounts: Amounts) -> Work:
        samples = rows * self.writer.samples * amounts.boost
        return Work(samples, passes=2 * rows, decoded=samples)

    def load(self) -> None:
        from cnl_ray.models.generators.writer import Writer

        end_of = partial(self.splitter.first_sentence_end, starts=sentence_starts)
        self.model = Writer(self.space.pretrained("writer"), self.writer, end_of, self.device)

    def __call__(self, rows: list[Row]) -> list[Row]:
        drafts = [(i, sample, draft) for i, row in enumerate(rows) for sample, draft in enumerate(self.samples(row))]
        seeds = [self.seed_of(rows[index], sample) for index, sample, _ in drafts]
        if self.model.is_instructed:
            asked = list(self.requests(rows, [1] * len(rows)))
            answers = self._written(self.model.answer, [asked[index] for index, *_ in drafts], seeds)
            written = [("".join(prompts.sentences_in(text, self.profile.types)[:1]), end) for text, end in answers]
        else:  # a short sentence alone shows no genre
            passages = [rows[index - 1]["tokens"] + rows[index]["tokens"] for index, *_ in drafts]
            written = self._written(self.model.write, passages, seeds)
        return [draft | self.read(*each) for (*_, draft), each in zip(drafts, written, strict=True)]

    def _written(self, write: Callable, starts: list, seeds: list[int]) -> list[tuple[str, bool]]:
        """A shard is remembered whole: in bf16, a sample depends on its batch."""
        abbreviations = sorted(word for word in self.profile.words if word.endswith("."))  # they end no sentence
        given = [starts, seeds, abbreviations]
        written = self.memory.whole(lambda: [each._asdict() for each in write(starts, seeds)], given)
        return [(each["text"], each["finished"]) for each in written]
