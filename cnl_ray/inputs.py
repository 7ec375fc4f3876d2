"""The user's files: read once to check them before anything is written, and again when a step needs them."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeVar

from cnl_ray import formats
from cnl_ray.config import DataSettings
from cnl_ray.core.answers import Answer
from cnl_ray.core.eligibility import MAX_TYPES, MOST_DEV_SENTENCES, left_out_reason
from cnl_ray.core.errors import InputError
from cnl_ray.core.filters import short_hash, text_key
from cnl_ray.core.seeding import fingerprint, seed_for
from cnl_ray.core.sentence import Sentence
from cnl_ray.core.splitting import Splitter
from cnl_ray.corpus_files import Corpus, corpora_of
from cnl_ray.run.origin import Input
from cnl_ray.run.profile import Profile

log = logging.getLogger(__name__)

Result = TypeVar("Result")


@dataclass
class Inputs:
    """The user's files, checked, with the dev split settled."""

    data: DataSettings
    corpora: dict[str, Corpus]  # by split
    profile: Profile = field(default_factory=Profile)
    dev_documents: frozenset[str] = frozenset()
    train_sentences: int = 0
    text_sentences: int = 0
    skipped: int = 0
    related: list[Sentence] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)  # settled, and in use
    hashes: dict[Input, str] = field(default_factory=dict)

    def sentences(self, split: str, problems: formats.Problems | None = None) -> Iterator[Sentence]:
        """Those of `train`, `dev` or `test`, each with an id."""
        source = "train" if split == "dev" and "dev" not in self.corpora else split
        for sentence in self._read(source, problems):
            if source != "train" or (_document(sentence) in self.dev_documents) == (split == "dev"):
                yield sentence

    def training_file(self) -> Iterator[Sentence]:
        """With any dev that is split off it."""
        return self._read("train", None)

    def _read(self, split: str, problems: formats.Problems | None) -> Iterator[Sentence]:
        problems = problems or self._second_reading()
        if corpus := self.corpora.get(split):
            for position, sentence in enumerate(corpus.read(self.data.format, problems), 1):
                yield sentence if sentence.id else replace(sentence, id=f"{split}-{position}")

    def text(
        self,
        use: Callable[[list[Sentence]], Result],
        spread: Callable = map,
        problems: formats.Problems | None = None,
        split_anew: Callable[[Sentence], Sentence] | None = None,
    ) -> Iterator[Result]:
        """`use` on each batch of the unlabelled text."""
        if path := self.data.unlabelled:
            with _advising("--unlabelled-format", problems or self._second_reading()) as told:
                yield from formats.map_text(use, path, self.data.unlabelled_format, told, spread, split_anew)

    def names(self, problems: formats.Problems | None = None) -> Iterator[Sentence]:
        if path := self.data.names:
            split = Splitter.learn(self.profile.words).split
            with _advising("--names-format", problems or self._second_reading()) as told:
                yield from formats.read_names(path, self.profile.types, split, told, self.data.names_format)

    def _second_reading(self) -> formats.Problems:
        return formats.Problems(self.data.skip_invalid, quiet=True)

    def left_out(self, sentence: Sentence) -> str | None:
        return left_out_reason(sentence, self.data.max_depth, self.data.max_words)


@contextmanager
def _advising(flag: str, problems: formats.Problems) -> Iterator[formats.Problems]:
    """The readers advise `--format`, which in a job describes only the corpora."""
    before, problems.flag = problems.flag, flag
    try:
        yield problems
    finally:
        problems.flag = before


def survey(data: DataSettings, seed: int, quiet: bool = False) -> Inputs:
    """Of all but the unlabelled text."""
    inputs, seen_types = Inputs(data, corpora_of(data)), set[str]()
    problems = formats.Problems(data.skip_invalid, quiet)
    for split, corpus in () if quiet else inputs.corpora.items():
        corpus.announce(split)
    if "dev" not in inputs.corpora:
        inputs.dev_documents = _choose_dev(inputs, seed, problems)
    reasons: Counter[str | None] = Counter()

    def counted(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
        for sentence in sentences:
            seen_types.update(entity.type for entity in sentence.entities)
            if len(seen_types) > MAX_TYPES:
                raise InputError(
                    f"{data.train}: sentence {sentence.id} passes the limit of {MAX_TYPES:,} entity types, with "
                    f"{sentence.entities[-1].type!r}. Is the right field read as the label? See --format."
                )
            reasons[reason := inputs.left_out(sentence)] += 1
            if reason is None:
                inputs.profile.add(sentence)
            yield sentence

    first_reading = problems if "dev" in inputs.corpora else None
    train = content_hash(counted(inputs.sentences("train", first_reading)))
    dev = content_hash(inputs.sentences("dev", first_reading))
    inputs.hashes["test"] = content_hash(inputs.sentences("test", problems))
    inputs.train_sentences = reasons.total()
    inputs.hashes["gold"] = fingerprint(train, dev, data.max_depth, data.max_words, data.shard_size)
    if not inputs.profile.sources:
        raise InputError(_nothing_usable(data.train, reasons))
    _refuse_a_copied_test(inputs)
    if "dev" in inputs.corpora and not quiet and _lies_within(inputs.sentences("dev"), inputs.training_file()):
        way = "Leave it out, or pass --unset data.dev, to have one split off."
        log.warning(f"{inputs.corpora['dev'].path}: every dev sentence stands in train, so dev F1 flatters. {way}")
    types = inputs.profile.types.keys()
    usable_dev = (sentence for sentence in inputs.sentences("dev") if inputs.left_out(sentence) is None)
    if not any(entity.type in types for sentence in usable_dev for entity in sentence.entities):
        raise InputError(
            f"{data.dev or data.train}: no dev sentence has an entity of a type that occurs in training, so the best "
            "epoch cannot be chosen. Give --dev a file that has some."
        )
    inputs.hashes["names"] = content_hash(inputs.names(problems))
    inputs.skipped = problems.skipped
    return inputs


def survey_text(inputs: Inputs, spread: Callable = map) -> None:
    hashed, problems = hashlib.sha256(), formats.Problems(inputs.data.skip_invalid)
    for count, content in inputs.text(_counted_content, spread, problems):
        inputs.text_sentences += count
        hashed.update(content)
    inputs.hashes["text"] = hashed.hexdigest()[:20]
    inputs.skipped += problems.skipped


def content_hash(sentences: Iterable[Sentence]) -> str:
    hashed = hashlib.sha256()
    for sentence in sentences:
        hashed.update(_content(sentence))
    return hashed.hexdigest()[:20]


def _counted_content(sentences: list[Sentence]) -> tuple[int, bytes]:
    return len(sentences), b"".join(map(_content, sentences))


def _content(s: Sentence) -> bytes:
    return ascii((s.tokens, list(map(tuple, s.entities)), s.id, s.doc_id, s.spaces, s.incomplete)).encode()


def _document(sentence: Sentence) -> str:
    """Sentences of the same letters stay together. Another name would give a stored run another dev split."""
    letters = "".join(filter(str.isalnum, "".join(sentence.tokens).casefold()))
    return f"document {sentence.doc_id}" if sentence.doc_id else f"sentence {short_hash(letters)}"


def _refuse_a_copied_test(inputs: Inputs) -> None:
    for split, corpus in inputs.corpora.items():
        others = inputs.training_file() if split == "train" else inputs.sentences(split)
        if split != "test" and _lies_within(inputs.sentences("test"), others):
            raise InputError(
                f"{inputs.corpora['test'].path}: every test sentence stands in {split}, {corpus.path}, too."
            )


def _lies_within(sentences: Iterable[Sentence], others: Iterable[Sentence]) -> bool:
    """Whether there are some, and each has a copy among the others."""
    keys = {text_key(sentence.tokens) for sentence in sentences}
    return bool(keys) and not keys.difference(text_key(sentence.tokens) for sentence in others)


def _choose_dev(inputs: Inputs, seed: int, problems: formats.Problems) -> frozenset[str]:
    """Whole documents in seeded order, up to the dev share. Only the first few thousand are ever held."""
    documents: Counter[str] = Counter()
    reasons: Counter[str | None] = Counter()

    def first_documents() -> list[str]:
        return sorted(documents, key=lambda name: seed_for(seed, name))[:MOST_DEV_SENTENCES]

    for sentence in inputs.sentences("train", problems):
        reasons[reason := inputs.left_out(sentence)] += 1
        if reason is None:
            documents[_document(sentence)] += 1
        if len(documents) > 8 * MOST_DEV_SENTENCES:
            documents = Counter({name: documents[name] for name in first_documents()})
    if not documents:
        raise InputError(_nothing_usable(inputs.data.train, reasons))
    if len(documents) == 1:
        raise InputError(
            f"{inputs.data.train}: one document or sentence cannot be split into train and dev. Give --dev."
        )
    wanted = min(MOST_DEV_SENTENCES, max(1, round(inputs.data.dev_share * reasons[None])))
    chosen: set[str] = set()
    size = 0
    for name in first_documents():
        if size < wanted and size + documents[name] <= 2 * wanted and len(chosen) + 1 < len(documents):
            chosen.add(name)
            size += documents[name]
    return frozenset(chosen or [min(documents, key=documents.__getitem__)])


def _nothing_usable(path: str | None, reasons: Counter[str | None]) -> str:
    if reasons.keys() == {"no_entities"}:
        return f"{path}: none of its {reasons.total()} sentences has an entity, so there is nothing to augment."
    counts = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common())
    return f"{path}: no sentence can be augmented ({counts}). See data.max_depth and data.max_words."
