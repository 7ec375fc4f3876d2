"""Has a language model write sentences after the gold ones. What it writes has no labels yet."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

from cnl_ray.core import prompts
from cnl_ray.core.filters import has_loop, leaks_marker
from cnl_ray.core.language import strays_into_english
from cnl_ray.core.seeding import rng_for, seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.splitting import Splitter
from cnl_ray.core.template import Word
from cnl_ray.formats import sentence_starts, spaced
from cnl_ray.steps.drafting import Sampler, Sampling
from cnl_ray.store.shards import Row

_MOST_SHOWN = 64  # sentences of a shard, from which a prompt draws its examples


class Writing(Sampler):
    """What a local writer and one behind an endpoint have in common."""

    strategy = "continuation"

    @cached_property
    def splitter(self) -> Splitter:
        return Splitter.learn(self.profile.words)

    def samples(self, source: Row) -> list[Row]:
        return self.drafts(source, self.options.writer.samples, self.options.selection.rare_boost)

    def prompt(self, source: Row, shard: list[Row], count: int) -> str:
        rng = rng_for(self.options.seed, "prompt", source["number"])
        others = list(map(Sentence.from_row, rng.sample(shard, min(len(shard), _MOST_SHOWN))))
        return prompts.request(Sentence.from_row(source), others, count, self.profile.types, _text_of, rng)

    def read(self, raw: str, finished: bool) -> Row:
        text = " ".join(raw.split())
        if not finished or not text:
            return {"reason": "unfinished", "raw_text": raw}
        if leaks_marker(text):
            return {"reason": "leaked_marker", "raw_text": raw}
        if strays_into_english(text, self.options.language):
            return {"reason": "wrong_language", "raw_text": raw}
        tokens = self.splitter.split(text)
        loops = has_loop(list(map(Word, tokens)), self.splitter.by_character)
        return {"tokens": tokens, "entities": [], "reason": "loop" if loops else None}


def _text_of(sentence: Sentence) -> str:
    return " ".join("".join(spaced(sentence)).split())


class Write(Writing, Sampling):
    settings = ("writer", "selection.rare_boost", "language", "seed")
    models = {"writer": "causal"}
    cost, least_gpu = 3.0, 0.5

    @classmethod
    def fault(cls, options: Any, model: Any, labels: Sequence[str]) -> str | None:
        if options.writer.prompt == "instruct" and not model.tokenizer.chat_template:
            return "it has no chat template, which writer.prompt = instruct needs"
        return None

    def load(self) -> None:
        from cnl_ray.models.generators.writer import Writer

        end_of = partial(self.splitter.first_sentence_end, starts=sentence_starts)
        self.writer = Writer(self.space.pretrained("writer"), self.options.writer, end_of, self.device)

    def __call__(self, rows: list[Row]) -> list[Row]:
        drafts = [(index, draft) for index, source in enumerate(rows) for draft in self.samples(source)]
        seeds = [seed_for(self.options.seed, draft["id"]) for _, draft in drafts]
        written: Sequence[tuple[str, bool]]
        if self.writer.is_instructed:
            asked = [self.prompt(source, rows, 1) for source in rows]
            answers = self.writer.answer([asked[index] for index, _ in drafts], seeds)
            written = [("".join(prompts.sentences_in(text, self.profile.types)[:1]), end) for text, end in answers]
        else:  # a short sentence alone shows no genre
            written = self.writer.write([rows[i - 1]["tokens"] + rows[i]["tokens"] for i, _ in drafts], seeds)
        return [draft | self.read(*each) for (_, draft), each in zip(drafts, written, strict=True)]
