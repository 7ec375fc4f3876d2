"""The marks by which the rows of a job's export say what they are, and the way back from an export to its gold."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cnl_ray.core.sentence import Sentence
from cnl_ray.files import without_secrets
from cnl_ray.formats.options import Options
from cnl_ray.formats.problems import Problems, log

FOR_PEOPLE = ("brat", "label-studio", "doccano", "prodigy")  # nobody should correct a sentence twice


class Mark(NamedTuple):
    origin: str  # gold or silver
    repeat: int = 0  # how often the sentence has stood in the file before


@dataclass(frozen=True, slots=True)
class Marked(Sentence):
    mark: Mark = field(kw_only=True)

    def to_row(self) -> dict[str, Any]:
        return Sentence.to_row(self) | self.mark._asdict()


def marked(s: Sentence, mark: Mark | None) -> Sentence:
    """With None, a plain sentence."""
    if not mark and not isinstance(s, Marked):
        return s
    own = s.tokens, s.entities, s.id, s.doc_id, s.spaces, s.incomplete
    return Marked(*own, mark=mark) if mark else Sentence(*own)


def marks_of(sentence: Sentence) -> dict[str, Any]:
    """The fields to add to its record; none for a sentence that is of no export."""
    return sentence.mark._asdict() if isinstance(sentence, Marked) else {}


def mark_in(record: dict[str, Any]) -> Mark | None:
    """It takes both fields, since a user's corpus may have an `origin` of its own."""
    origin, repeat = record.get("origin"), record.get("repeat")
    return Mark(origin, repeat) if origin in ("gold", "silver") and type(repeat) is int else None


def as_gold(sentences: Iterable[Sentence], path: str, format: str | None, problems: Problems) -> Iterator[Sentence]:
    """Without an export's repeats and, unless the user trusts it, its silver. A model's labels would flatter dev."""
    is_trusted, left_out = bool(Options.parse(format).trust), Counter[str]()
    for s in sentences:
        if isinstance(s, Marked) and (s.mark.repeat or (s.mark.origin == "silver" and not is_trusted)):
            left_out["repeats" if s.mark.repeat else "silver"] += 1
        else:
            yield marked(s, None)
    if left_out and not problems.quiet:
        way = " If you have corrected the silver, --format trust=yes takes it as gold." * bool(left_out["silver"])
        log.warning(
            f"{without_secrets(path)}: is an export, so {left_out['silver']:,} silver sentences and "
            f"{left_out['repeats']:,} repeats are left out.{way}"
        )
