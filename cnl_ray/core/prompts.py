"""Asking an instruction model for sentences like the corpus's, and reading its answer."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

import regex

from cnl_ray.core.seeding import rng_for, seed_for
from cnl_ray.core.sentence import Entity, Sentence
from cnl_ray.core.value import rarity

_THOUGHTS = regex.compile(r"(?s)^.*</think>|<think>.*")
_LIST_MARK = regex.compile(r"^(?:[-*•>]\s+|(?i:sentence)(?: \d+)?:\s*)")
_NO_SENTENCE = regex.compile(r"(?i)```.*|#.*|entities:.*|.*[:：]|\P{L}*")
_QUOTED = regex.compile(r"[\"“„«]([^\"“”„«»]*)[\"”“»]")


def request(
    source: Sentence,
    others: Sequence[Sentence],
    count: int,
    types: Counter[str],
    text_of: Callable[[Sentence], str],
    seed: int,
) -> str:
    """Shows the source, a sentence with a type that is drawn by its rarity, and a nested one.

    Each candidate draws its own lot, so a corrected sentence changes few requests but those that show it.
    """

    def drawn(candidates: Iterable[Sentence], purpose: str) -> list[Sentence]:
        return heapq.nsmallest(1, candidates, key=lambda each: seed_for(seed, purpose, each.tokens))

    present = sorted({entity.type for sentence in (source, *others) for entity in sentence.entities})
    wanted = min(present, key=lambda name: rng_for(seed, name).expovariate(rarity(name, types) ** 2))
    with_type = [each for each in (source, *others) if any(entity.type == wanted for entity in each.entities)]
    nested = [each for each in (source, *others) if each.nestings()]
    shown = list(dict.fromkeys([*drawn(with_type, "type"), *drawn(nested, "nested"), source]))

    def named(sentence: Sentence, entity: Entity) -> str:
        return f'"{text_of(Sentence(sentence.words(entity)))}" ({entity.type})'

    lines = ["These sentences come from a corpus for named-entity recognition.", ""]
    for sentence in shown:
        lines += [text_of(sentence), f"Entities: {', '.join(named(sentence, e) for e in sentence.entities)}", ""]
    lines.append(
        f"Write {count} new sentence{'s' * (count > 1)} in the same language, domain and style, about other things, "
        f"with names and terms that do not stand above. Mention entities of the type {wanted}."
    )
    if pairs := [pair for sentence in shown for pair in sentence.nestings()]:
        outer, inner = rng_for(seed).choice(pairs)  # by their types: a small model copies what the request quotes
        lines.append(f"Put one entity inside another, such as one of the type {inner.type} inside one of {outer.type}.")
    return "\n".join([*lines, "Answer with plain text alone, a sentence a line, and mark no entities."])


def has_thoughts(answer: str) -> bool:
    """False also where the chat template has opened them and the answer is cut before they end."""
    return "<think>" in answer or "</think>" in answer


def without_thoughts(answer: str) -> str:
    return _THOUGHTS.sub("", answer)


def sentences_in(answer: str, types: Collection[str]) -> list[str]:
    """Without what models add though they were told not to: thoughts, headings, numbers, emphasis and labels."""
    labels, found = regex.compile(r"\s*[(\[]\L<types>[)\]]", types=list(types)), []
    numbered = 0
    for line in without_thoughts(answer).splitlines():
        line = _LIST_MARK.sub("", labels.sub("", line.replace("**", "")).strip())
        # Only the number that is due: in many languages a sentence may begin with an ordinal and its full stop.
        line, is_numbered = regex.subn(rf"^\(?{numbered + 1}[.)、:](?!\d)\s*", "", line)
        numbered += is_numbered
        if not _NO_SENTENCE.fullmatch(line):
            found.append(quoted[1] if (quoted := _QUOTED.fullmatch(line)) else line)
    return found
