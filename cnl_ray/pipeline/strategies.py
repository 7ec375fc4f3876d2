"""The stages that make candidates without the paper's generator."""

from functools import partial

import torch

from cnl_ray.core.eligibility import left_out_reason
from cnl_ray.core.filters import has_loop, leaks_marker
from cnl_ray.core.seeding import rng_for, seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.splitting import Splitter
from cnl_ray.core.template import Word
from cnl_ray.core.value import samples_for
from cnl_ray.formats.segmentation import sentence_starts
from cnl_ray.models.writer import Writer, Written
from cnl_ray.pipeline.harvest import load_mentions
from cnl_ray.pipeline.job import Job
from cnl_ray.pipeline.stage import Stage, outcome, provenance
from cnl_ray.store.shards import Row


class _SamplingStage(Stage):
    strategy: str

    def carry(self, rejected: Row) -> Row:
        return self._drafts(rejected, 1)[0] | outcome(rejected)

    def _drafts(self, source: Row, samples: int) -> list[Row]:
        count = samples_for(Sentence.from_row(source), samples, self.profile.types, self.settings.selection.rare_boost)
        sources: Row = {"sources": [source | {"keywords": []}]}
        return [provenance(source, f"{self.strategy}-{sample}", self.strategy) | sources for sample in range(count)]


class WriteStage(_SamplingStage):
    """Has a language model go on from each gold sentence. What it writes has no labels yet."""

    strategy = "continuation"

    def __init__(self, job: Job, device: torch.device) -> None:
        super().__init__(job, device)
        self.splitter = Splitter.learn(self.profile.words)
        end_of = partial(self.splitter.first_sentence_end, starts=sentence_starts)
        self.writer = Writer(job.pretrained("writer"), job.settings.writer, end_of, device)

    def __call__(self, rows: list[Row]) -> list[Row]:
        drafts, passages = [], []
        for index, source in enumerate(rows):
            own = self._drafts(source, self.settings.writer.samples)
            drafts += own
            passages += [rows[index - 1]["tokens"] + source["tokens"]] * len(own)  # a short sentence shows no genre
        written = self.writer.write(passages, [seed_for(self.settings.seed, draft["id"]) for draft in drafts])
        return [draft | self._read(each) for draft, each in zip(drafts, written, strict=True)]

    def _read(self, written: Written) -> Row:
        text = " ".join(written.text.split())
        if not written.finished or not text:
            return {"reason": "unfinished", "raw_text": written.text}
        if leaks_marker(text):
            return {"reason": "leaked_marker", "raw_text": written.text}
        tokens = self.splitter.split(text)
        loops = has_loop(list(map(Word, tokens)), self.splitter.by_character)
        return {"tokens": tokens, "entities": [], "reason": "loop" if loops else None}


class ReplaceStage(_SamplingStage):
    """Copies each source with other mentions in it."""

    strategy = "mention"

    def __init__(self, job: Job, device: torch.device) -> None:
        super().__init__(job, device)
        self.mentions = load_mentions(job)

    def __call__(self, rows: list[Row]) -> list[Row]:
        results, limits = [], self.settings.data
        for source in rows:
            for draft in self._drafts(source, self.settings.mentions.samples):
                rng = rng_for(self.settings.seed, draft["id"])
                varied = self.mentions.vary(Sentence.from_row(source), rng, self.settings.mentions.share, inner=True)
                reason = left_out_reason(varied, limits.max_depth, limits.max_words)
                results.append(self.holding(draft, varied) | {"reason": reason})
        return results
