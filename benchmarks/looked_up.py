"""Answers to a run's questions, looked up in labelled sentences instead of given by people."""

import json
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import cnl_ray
from cnl_ray import Sentence
from cnl_ray.core.seeding import rng_for


def write_answers(
    run: Path, count: int, gold: Sequence[Sentence], truth: Sequence[Sentence], wrong: float, file: Path
) -> None:
    """That share of them gets another class at random. A type that gold lacks has no key, and counts as no entity."""
    labelled = {"".join(_unspaced(sentence.tokens)): sentence for sentence in truth}
    classes = [None, *sorted({entity.type for sentence in gold for entity in sentence.entities})]
    answers, rng = [_answered(question, labelled) for question in cnl_ray.review(run, count)], rng_for("wrong")
    answers = [answer if answer["type"] in classes else answer | {"type": None} for answer in answers]
    for answer in rng.sample(answers, round(wrong * len(answers))):
        answer["type"] = rng.choice([other for other in classes if other != answer["type"]])
    file.write_text("".join(json.dumps(answer) + "\n" for answer in answers))


def _answered(question: dict[str, Any], labelled: dict[str, Sentence]) -> dict[str, Any]:
    """By characters, since the job may split the text otherwise than the corpus does."""
    words = _unspaced(question["tokens"])
    text, ends = "".join(words), [0, *accumulate(map(len, words))]
    whole = text if text in labelled else next(other for other in labelled if text in other)
    sentence, offset = labelled[whole], whole.index(text)
    edges = [0, *accumulate(map(len, _unspaced(sentence.tokens)))]
    types = {(edges[start] - offset, edges[end] - offset): name for start, end, name in sentence.entities}
    found = types.get((ends[question["start"]], ends[question["end"]]))
    return {key: question[key] for key in ("tokens", "start", "end")} | {"type": found}


def _unspaced(tokens: Sequence[str]) -> list[str]:
    """A corpus's token may hold spaces, at which its plain text is split."""
    return ["".join(token.split()) for token in tokens]
