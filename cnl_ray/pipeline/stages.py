"""The stages of the paper's method, and every step's stage by name."""

import random
from collections.abc import Sequence

import numpy as np
import torch

from cnl_ray.core import cnlc, markup
from cnl_ray.core.filters import has_loop, is_balanced
from cnl_ray.core.keywords import choose_keywords
from cnl_ray.core.language import stop_words
from cnl_ray.core.mentions import moved_context
from cnl_ray.core.seeding import rng_for, seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.splitting import Splitter
from cnl_ray.core.template import Template, draw_template, fuse, to_sentence
from cnl_ray.core.value import samples_for
from cnl_ray.models.attention import AttentionReader
from cnl_ray.models.generator import Generator
from cnl_ray.models.scorer import Scorer
from cnl_ray.models.template_codec import Rejected
from cnl_ray.pipeline.chains import USED_BY
from cnl_ray.pipeline.harvest import load_mentions
from cnl_ray.pipeline.indexing import Neighbours
from cnl_ray.pipeline.job import Job
from cnl_ray.pipeline.labelling import CheckStage, LabelStage
from cnl_ray.pipeline.stage import Stage, outcome, provenance, set_aside_too_long
from cnl_ray.pipeline.strategies import ReplaceStage, WriteStage
from cnl_ray.store import shards
from cnl_ray.store.shards import Row

_MENTION_DRAWS = 10


class KeywordStage(Stage):
    """Adds `keywords`."""

    schema = shards.SOURCES

    def __init__(self, job: Job, device: torch.device) -> None:
        super().__init__(job, device)
        self.reader = AttentionReader(job.fine_tuned("tagger"), job.settings.keywords.layers, device)
        self.stop_words = stop_words(job.settings.language, self.profile.words)

    def __call__(self, rows: list[Row]) -> list[Row]:
        rows, results = set_aside_too_long(rows, lambda row: self.reader.fits(row["tokens"]), "tagger")
        options = self.settings.keywords
        if options.method == "attention":
            maps = self.reader.read([row["tokens"] for row in rows])
        else:
            generators = (np.random.default_rng(seed_for(self.settings.seed, row["key"])) for row in rows)
            maps = [
                rng.random((len(row["tokens"]),) * 2) * options.sink for rng, row in zip(generators, rows, strict=True)
            ]
        for row, attention in zip(rows, maps, strict=True):
            keywords = choose_keywords(Sentence.from_row(row), attention, self.stop_words, options.share, options.sink)
            results.append(row | {"keywords": keywords})
        return sorted(results, key=lambda row: row["number"])


class EmbedStage(Stage):
    """Adds `vector`."""

    schema = shards.EMBEDDINGS

    def __init__(self, job: Job, device: torch.device) -> None:
        from cnl_ray.models.embedder import Embedder  # seconds to import, which the other pool need not pay

        self.embedder = Embedder(job.pretrained("retrieval"), device)

    def __call__(self, rows: list[Row]) -> list[Row]:
        vectors = self.embedder.embed([row["tokens"] for row in rows])
        return [row | {"vector": vector.tobytes()} for row, vector in zip(rows, vectors, strict=True)]


class FuseStage(Stage):
    """Turns each source into its templates: some of it alone, some fused with one like it, some with new mentions."""

    def __init__(self, job: Job, device: torch.device) -> None:
        super().__init__(job, device)
        self.neighbours = Neighbours(job.fetch(job.folder("index")), on_gpu=device.type == "cuda")
        if job.settings.generation.new_mentions:
            self.mentions = load_mentions(job)

    def __call__(self, rows: list[Row]) -> list[Row]:
        found = self.neighbours.find(rows, self.settings.retrieval.top_n)
        return [draft for source, partners in found for draft in self._drafts(source, partners)]

    def carry(self, rejected: Row) -> Row:
        return provenance(rejected, 0, "template") | outcome(rejected)

    def _drafts(self, source: Row, partners: Sequence[Row]) -> list[Row]:
        if source["reason"]:
            return [self.carry(source)]
        settings, options, drafts = self.settings, self.settings.generation, []
        wanted = {"template": options.plain, "fusion": options.fused, "mention_template": options.new_mentions}
        sentence, boost = Sentence.from_row(source), settings.selection.rare_boost
        counts = {name: samples_for(sentence, count, self.profile.types, boost) for name, count in wanted.items()}
        for sample, strategy in enumerate(name for name, count in counts.items() for _ in range(count)):
            rng = rng_for(settings.seed, source["number"], sample)
            partner = partners[sample % len(partners)] if strategy == "fusion" and partners else None
            varied = self._varied(source, rng) if strategy == "mention_template" else None
            parts = [source, partner] if partner else [source]
            templates = [
                draw_template(Sentence.from_row(part), part["keywords"], settings.keywords.mask_mean, rng)
                for part in ([varied] if varied else parts)
            ]
            template = markup.linearise(fuse(*templates) if partner else templates[0])
            draft = provenance(source, sample, strategy if partner or varied else "template")
            drafts.append(draft | {"partner_id": partner and partner["id"], "template": template, "sources": parts})
        return drafts

    def _varied(self, source: Row, rng: random.Random) -> Row | None:
        """With other mentions, whose labels the generator has tags for."""
        sentence = Sentence.from_row(source)
        for _ in range(_MENTION_DRAWS):
            varied = self.mentions.vary(sentence, rng, self.settings.mentions.share, inner=True)
            if self.profile.labels.keys() >= set(cnlc.encode(varied)):
                return varied.to_row() | {"keywords": moved_context(source["keywords"], sentence, varied)}
        return None


class GenerateStage(Stage):
    """Adds `tokens` and `entities`, and rejects what the checks without a model can."""

    def __init__(self, job: Job, device: torch.device) -> None:
        super().__init__(job, device)
        self.splitter = Splitter.learn(self.profile.words)
        self.generator = Generator(
            job.fine_tuned("generator"), job.settings.generation, job.settings.language, self.profile.words, device
        )

    def __call__(self, rows: list[Row]) -> list[Row]:
        templates = {row["id"]: markup.parse_template(row["template"]) for row in rows}
        rows, results = set_aside_too_long(rows, lambda row: self.generator.fits(templates[row["id"]]), "generator")
        seeds = [seed_for(self.settings.seed, row["id"]) for row in rows]
        outputs = self.generator.generate([templates[row["id"]] for row in rows], seeds)
        return results + [
            row | self._read(row, templates[row["id"]], ids) for row, ids in zip(rows, outputs, strict=True)
        ]

    def _read(self, row: Row, template: Template, ids: list[int]) -> Row:
        codec = self.generator.codec
        try:
            words = codec.parse(ids, template, self.splitter.split)
        except Rejected as rejection:
            return {
                "reason": str(rejection),
                "raw_text": codec.subwords.text(i for i in ids if i != codec.subwords.pad),
            }
        sentence, reason = to_sentence(words), None
        if has_loop(words, self.splitter.by_character):
            reason = "loop"
        elif not is_balanced(sentence.tokens) and all(is_balanced(source["tokens"]) for source in row["sources"]):
            reason = "unbalanced"
        return self.holding(row, sentence) | {"reason": reason}


class ScoreStage(Stage):
    """Adds `pll`."""

    def __init__(self, job: Job, device: torch.device) -> None:
        options = job.settings.scorer
        self.scorer = Scorer(job.pretrained("scorer"), options.stride, device, options.int8)

    def __call__(self, rows: list[Row]) -> list[Row]:
        rows, results = set_aside_too_long(rows, lambda row: self.scorer.fits(row["tokens"]), "scorer")
        scores = self.scorer.score([row["tokens"] for row in rows])
        return results + [row | {"pll": pll} for row, pll in zip(rows, scores, strict=True)]


STAGES: dict[str, type[Stage]] = {
    "keywords": KeywordStage,
    "embed": EmbedStage,
    "fuse": FuseStage,
    "generate": GenerateStage,
    "check": CheckStage,
    "write": WriteStage,
    "write-label": LabelStage,
    "text-label": LabelStage,
    "replace": ReplaceStage,
} | dict.fromkeys(USED_BY["scorer"], ScoreStage)
