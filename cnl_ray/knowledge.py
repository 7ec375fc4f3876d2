"""What the user brings beside gold: related corpora and answers. Neither may hold a sentence of dev or test."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from cnl_ray import formats
from cnl_ray.core.answers import Answer, settled
from cnl_ray.core.errors import InputError
from cnl_ray.core.filters import text_key
from cnl_ray.core.near_copies import HeldOut
from cnl_ray.core.seeding import fingerprint, rng_for, sample_stream
from cnl_ray.core.sentence import Sentence
from cnl_ray.files import Location, without_secrets
from cnl_ray.inputs import Inputs, content_hash
from cnl_ray.run.answers import Given, not_yet_kept, read_answers, stored_answers

log = logging.getLogger(__name__)
_MOST_RELATED = 20_000  # sentences of each corpus; a training sees fewer


def survey_related(inputs: Inputs) -> None:
    problems, is_held_out = formats.Problems(inputs.data.skip_invalid), _held_out(inputs, inputs.data.related)
    problems.flag = "cnl-ray convert --format"  # a job's own --format describes its gold

    def usable(number: int, path: str) -> Iterator[Sentence]:
        left_out = 0
        for sentence in formats.read(path, problems=problems):
            if sentence.incomplete or is_held_out(sentence.tokens):
                left_out += 1
            else:  # two corpora may mean different things by one name
                yield Sentence(sentence.tokens, tuple(e._replace(type=f"{number}:{e.type}") for e in sentence.entities))
        if left_out:
            why = "copy dev or test, or are labelled in part"
            log.warning(f"{without_secrets(path)}: {left_out:,} of its sentences {why}, and are left out.")

    for number, path in enumerate(inputs.data.related):
        sample = sample_stream(usable(number, path), _MOST_RELATED, rng_for("related"))
        if not any(sentence.entities for sentence in sample):
            raise InputError(f"{without_secrets(path)}: has no entities to learn from. Plain text is --unlabelled.")
        inputs.related += sample
    inputs.hashes["related"] = content_hash(inputs.related)
    inputs.skipped += problems.skipped


def survey_answers(inputs: Inputs, run_root: Location, paths: Sequence[str]) -> Given:
    """Those that the run has, and those in the files. Returns those in the files, for the run to keep."""
    types, given = inputs.profile.types.keys(), dict[str, list[Answer]]()
    stored = stored_answers(run_root, types)
    for path in dict.fromkeys(paths):
        answered = {answer.span for answer in chain(stored, *given.values())}
        given[path] = read_answers(Location.parse(path), types, answered)
    every = settled(chain(stored, *not_yet_kept(run_root, given).values()))
    standing = set(every)
    for path, answers in given.items():
        if replaced := len(set(answers) - standing):
            log.info(f"{without_secrets(path)}: {replaced:,} of its answers give way to later ones, or to a person's.")
    gold = {text_key(sentence.tokens) for sentence in inputs.sentences("train")} if every else set()
    is_held_out = _held_out(inputs, every)
    inputs.answers = [each for each in every if text_key(each.tokens) not in gold and not is_held_out(each.tokens)]
    if unused := len(every) - len(inputs.answers):
        log.warning(f"{run_root}: {unused:,} answers are about sentences of train, dev or test, and stay unused.")
    if too_long := sum(len(each.tokens) > inputs.data.max_words for each in inputs.answers):
        log.warning(f"{run_root}: {too_long:,} answers are about sentences beyond data.max_words, and stay unused.")
        inputs.answers = [each for each in inputs.answers if len(each.tokens) <= inputs.data.max_words]
    inputs.hashes["answers"] = fingerprint(inputs.answers)
    return given


def _held_out(inputs: Inputs, is_needed: object) -> Callable[[Sequence[str]], bool]:
    splits = ("dev", "test") if is_needed else ()
    return HeldOut(each.tokens for split in splits for each in inputs.sentences(split)).leaks_in
