"""Scores a model, or labels from anywhere, against gold. Only a model makes it import more than the file tools."""

import difflib
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cnl_ray import formats
from cnl_ray.core import metrics
from cnl_ray.core.errors import InputError
from cnl_ray.core.filters import text_key
from cnl_ray.core.matching import Matching, match
from cnl_ray.core.mistakes import KINDS, Mistake, mistakes
from cnl_ray.core.seeding import rng_for, sample_stream
from cnl_ray.core.sentence import Entity, Sentence
from cnl_ray.corpus_files import corpus_at
from cnl_ray.files import Json, Location, without_secrets
from cnl_ray.formats.options import Options
from cnl_ray.formats.origins import as_gold
from cnl_ray.formats.splits import files_by_split
from cnl_ray.run import shards
from cnl_ray.run.folder import GOLD, MARKER, looks_like_a_run
from cnl_ray.run.models import VOTE_FILE

log = logging.getLogger(__name__)

_OF_A_MODEL = (MARKER, VOTE_FILE, "config.json", "recogniser.json", "inference.json")
_CONTEXT = 8  # tokens on each side of an example
_SHOWN = 120  # characters of a sentence in a message


class Given(NamedTuple):
    """A path and how to read it, or sentences."""

    source: str | Sequence[Sentence]
    format: str | None = None

    def name(self, otherwise: str) -> str:
        return without_secrets(self.source) if isinstance(self.source, str) else otherwise


def score(scored: Given, gold: Given, arm: str | None, skip_invalid: bool, examples: int) -> Json:
    if examples < 0:
        raise InputError(f"--examples must be 0 or more, not {examples}.")
    names = scored.name("the predictions"), gold.name("the gold sentences")
    of_scored, of_gold = formats.Problems(skip_invalid), formats.Problems(skip_invalid)
    truth = _gold(gold, of_gold)
    if not any(sentence.entities for sentence in truth):
        raise InputError(f"{names[1]}: no sentence has an entity, so nothing can be scored.")
    in_train = None
    if isinstance(path := scored.source, str) and _is_model(place := Location.parse(path)):
        from cnl_ray.commands.predict import predict

        predicted = predict(path, [replace(sentence, entities=()) for sentence in truth], arm, False)
        found, in_train = Matching(list(zip(truth, predicted, strict=True)), [], []), _in_train(place, truth, names[1])
    elif arm:
        raise InputError(f"{names[0]}: --arm chooses among a run's models, and this is no run.")
    else:
        found = match(truth, _predictions(scored, of_scored))
        _name_mismatches(found, len(truth), *names, skip_invalid)
    pairs = found.pairs + [(sentence, replace(sentence, entities=())) for sentence in found.unpredicted]
    true, guessed = zip(*pairs, strict=True)
    correct, predicted_entities, entities = map(int, metrics.match_counts(true, guessed).sum(axis=0))
    if of_scored.readings and correct == entities:
        advice = "If gold's labels stand in it beside the predictions, name these by --predictions-format."
        log.warning(f"{names[0]}: has every gold entity. {advice}")
    return metrics.score(true, guessed) | {
        "errors": _errors(pairs, examples),
        "sentences": len(truth),
        "entities": entities,
        "predicted_entities": predicted_entities,
        "correct_entities": correct,
        "in_train": in_train,
        "unpredicted": len(found.unpredicted),
        "spare_predictions": len(found.spare),
        "skipped_records": of_gold.skipped + of_scored.skipped,
        "read_as": list(of_scored.readings),
    }


def _is_model(place: Location) -> bool:
    return place.is_folder() and (looks_like_a_run(place) or any((place / name).exists() for name in _OF_A_MODEL))


def _gold(given: Given, problems: formats.Problems) -> list[Sentence]:
    """Of a folder with several splits, test or else dev."""
    if not isinstance(path := given.source, str):
        return list(path)
    split = "test" if "test" in (found := files_by_split(path)) or "dev" not in found else "dev"
    corpus = corpus_at(path, split)
    assert corpus  # only a path that is another split's can have none
    corpus.announce(split)
    read = formats.read(path, given.format, problems=problems, only=corpus.files.__contains__, named=True)
    return list(as_gold(read, path, given.format, problems))


def _predictions(given: Given, problems: formats.Problems) -> list[Sentence]:
    if not isinstance(path := given.source, str):
        return list(path)
    problems.flag = "--predictions-format"
    sentences = list(formats.read(path, given.format, problems=problems, named=True))
    # Tools write their labels beside gold's, and the readers, which are made for gold, would take gold's.
    for warning in () if Options.parse(given.format).named else problems.listed("warnings"):
        if warning["kind"] in ("unread_field", "ignored_column") and "phrase chunks" not in str(warning["message"]):
            raise InputError(
                f"{warning['file']}: holds more than one set of labels. Name the predicted one, as in "
                "--predictions-format spans=FIELD or tags=3."
            )
    return sentences


def _in_train(model: Location, truth: list[Sentence], name: str) -> int | None:
    """None for a model that lies apart from its run."""
    if not (run := next(filter(looks_like_a_run, (model, model.parent)), None)):
        return None
    learnt = {text_key(row["tokens"]) for row in shards.read_rows(run / GOLD, "train", ["tokens"])}
    if count := sum(text_key(sentence.tokens) in learnt for sentence in truth):
        log.warning(f"{name}: {count:,} of its {len(truth):,} sentences were trained on, which flatters the scores.")
    return count


def _name_mismatches(found: Matching, sentences: int, scored: str, gold: str, skip_invalid: bool) -> None:
    if found.unpredicted:
        first = found.unpredicted[0]
        message = (
            f"{scored}: has no prediction for {len(found.unpredicted):,} of the {sentences:,} sentences of {gold}. "
            f"The first is {_quoted(first)}."
        )
        spare = {" ".join(sentence.tokens): sentence for sentence in found.spare[:1000]}
        for near in difflib.get_close_matches(" ".join(first.tokens), spare, 1):
            message += f" The nearest prediction has another text: {_quoted(spare[near], first)}."
        if not skip_invalid or not found.pairs:
            raise InputError(message + " With --skip-invalid, their entities count as missed." * bool(found.pairs))
        log.warning(f"{message} Their entities count as missed.")
    if found.spare:
        log.warning(
            f"{scored}: {len(found.spare):,} sentences are not in {gold}, and are not scored. "
            f"The first is {_quoted(found.spare[0])}."
        )


def _quoted(sentence: Sentence, other: Sentence | None = None) -> str:
    """With `other`, from shortly before the first token in which they differ."""
    pairs = enumerate(zip(sentence.tokens, other.tokens if other else (), strict=False))
    start = max(next((at for at, (ours, theirs) in pairs if ours != theirs), 0) - _CONTEXT, 0)
    text = "… " * bool(start) + " ".join(sentence.tokens[start:])
    return repr(text[:_SHOWN] + "…" * (len(text) > _SHOWN)) + f" ({sentence.id})" * bool(sentence.id)


def _errors(pairs: list[tuple[Sentence, Sentence]], examples: int) -> Json:
    found = [(truth, mistake) for truth, guess in pairs for mistake in mistakes(truth, guess)]
    errors = {}
    for kind in KINDS:
        own = [(truth, mistake) for truth, mistake in found if mistake.kind == kind]
        types = Counter((m.gold and m.gold.type, m.predicted and m.predicted.type) for _, m in own)
        errors[kind] = {
            "count": len(own),
            "types": [{"gold": true, "predicted": other, "count": n} for (true, other), n in types.most_common()],
            "examples": [_example(*each) for each in sample_stream(own, examples, rng_for(kind))],
        }
    return errors


def _example(sentence: Sentence, mistake: Mistake) -> Json:
    def described(entity: Entity | None) -> Json | None:
        return None if entity is None else {"type": entity.type, "text": " ".join(sentence.words(entity))}

    edges = [edge for entity in (mistake.gold, mistake.predicted) if entity for edge in entity[:2]]
    context = " ".join(sentence.tokens[max(min(edges) - _CONTEXT, 0) : max(edges) + _CONTEXT])
    sides = {"gold": described(mistake.gold), "predicted": described(mistake.predicted)}
    return {"sentence": sentence.id, "context": context, **sides}
