"""The user's unlabelled text and names: checked before anything is written, and read again when a step needs them."""

from collections.abc import Iterator
from dataclasses import dataclass

from cnl_ray import formats
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.splitting import Splitter
from cnl_ray.files import Location
from cnl_ray.pipeline import gold
from cnl_ray.store import shards
from cnl_ray.store.shards import Row


@dataclass
class ExtraInput:
    corpus: gold.Corpus
    text_sentences: int = 0
    text_fingerprint: str = ""
    names_fingerprint: str = ""
    skipped: int = 0

    def text(self, problems: formats.Problems | None = None) -> Iterator[Sentence]:
        if path := self.corpus.data.unlabelled:
            yield from formats.read_text(path, problems=problems or self._second_reading())

    def names(self, problems: formats.Problems | None = None) -> Iterator[Sentence]:
        if path := self.corpus.data.names:
            profile = self.corpus.profile
            split = Splitter.learn(profile.words).split
            yield from formats.read_names(path, profile.types, split, problems or self._second_reading())

    def _second_reading(self) -> formats.Problems:
        return formats.Problems(self.corpus.data.skip_invalid, quiet=True)


def survey(corpus: gold.Corpus) -> ExtraInput:
    extra, problems = ExtraInput(corpus), formats.Problems(corpus.data.skip_invalid)

    def counted() -> Iterator[Sentence]:
        for sentence in extra.text(problems):
            extra.text_sentences += 1
            yield sentence

    extra.names_fingerprint = gold.content_hash(extra.names(problems))
    extra.text_fingerprint = gold.content_hash(counted())
    extra.skipped = problems.skipped
    return extra


def write_text(extra: ExtraInput, folder: Location) -> int:
    """As candidates that have no labels yet."""
    data, splitter = extra.corpus.data, Splitter.learn(extra.corpus.profile.words)

    def row(position: int, sentence: Sentence) -> Row:
        tokens, spaces = list(sentence.tokens), sentence.spaces
        if spaces and (splitter.longest_unspaced or not all(spaces[:-1])):  # running text, to split as the corpus is
            tokens = splitter.split("".join(token + " " * space for token, space in zip(tokens, spaces, strict=True)))
        return {
            "id": f"silver-text-{position}",
            "tokens": tokens,
            "entities": [],
            "source_id": sentence.id or f"text-{position}",
            "strategy": "unlabelled",
            "reason": "too_long" if len(tokens) > data.max_words else None,
        }

    rows = (row(position, sentence) for position, sentence in enumerate(extra.text(), 1))
    return shards.write_split(rows, shards.DRAFTS, folder, "train", gold.shard_size(extra.text_sentences, data))
