"""Has a language model go on from each gold sentence. What it writes has no labels yet."""

from functools import partial

from cnl_ray.core.filters import has_loop, leaks_marker
from cnl_ray.core.seeding import seed_for
from cnl_ray.core.splitting import Splitter
from cnl_ray.core.template import Word
from cnl_ray.formats import sentence_starts
from cnl_ray.steps.drafting import Sampling
from cnl_ray.store.shards import Row


class Write(Sampling):
    settings = ("writer", "selection.rare_boost", "seed")
    models = {"writer": "causal"}
    strategy, cost, least_gpu = "continuation", 3.0, 0.5

    def load(self) -> None:
        from cnl_ray.models.generators.writer import Writer

        self.splitter = Splitter.learn(self.profile.words)
        end_of = partial(self.splitter.first_sentence_end, starts=sentence_starts)
        self.writer = Writer(self.space.pretrained("writer"), self.options.writer, end_of, self.device)

    def __call__(self, rows: list[Row]) -> list[Row]:
        drafts, passages = [], []
        for index, source in enumerate(rows):
            own = self.drafts(source, self.options.writer.samples, self.options.selection.rare_boost)
            drafts += own
            passages += [rows[index - 1]["tokens"] + source["tokens"]] * len(own)  # a short sentence shows no genre
        written = self.writer.write(passages, [seed_for(self.options.seed, draft["id"]) for draft in drafts])
        return [draft | self._read(each.text, each.finished) for draft, each in zip(drafts, written, strict=True)]

    def _read(self, raw: str, finished: bool) -> Row:
        text = " ".join(raw.split())
        if not finished or not text:
            return {"reason": "unfinished", "raw_text": raw}
        if leaks_marker(text):
            return {"reason": "leaked_marker", "raw_text": raw}
        tokens = self.splitter.split(text)
        loops = has_loop(list(map(Word, tokens)), self.splitter.by_character)
        return {"tokens": tokens, "entities": [], "reason": "loop" if loops else None}
