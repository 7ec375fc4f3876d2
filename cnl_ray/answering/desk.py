"""A sitting's questions and answers, and what its page shows of them."""

import string
import unicodedata
from collections import Counter
from collections.abc import Sequence

from cnl_ray.answering.precedents import Precedents
from cnl_ray.core.answers import Answer
from cnl_ray.core.sentence import Sentence
from cnl_ray.files import Json
from cnl_ray.formats import spaced
from cnl_ray.run.answers import Sitting

_KEYS = "123456789" + string.ascii_lowercase + string.ascii_uppercase  # 0 is for no entity
_MOST_PRECEDENTS = 6
_CONTEXT = 8  # words on each side of a precedent


class Desk:
    """Its methods raise ValueError for what the page would never ask, and change nothing unless it is stored."""

    def __init__(
        self, questions: Sequence[Answer], types: Counter[str], gold: Precedents, sitting: Sitting, command: str
    ) -> None:
        self.questions, self.gold, self.sitting, self.command = questions, gold, sitting, command
        self.keys = keys_for([name for name, _ in types.most_common()])
        self.turn = 0  # rises with every change, so that a second tab cannot answer a question that it does not show
        self._acts: list[tuple[list[Answer], bool]] = []  # with whether it is a skip

    @property
    def question(self) -> Answer | None:
        """A moved bound may have answered a later one."""
        done = {answer.span for answers, _ in self._acts for answer in answers}
        return next((question for question in self.questions if question.span not in done), None)

    @property
    def answered(self) -> int:
        return len(self._acts) - self.skipped

    @property
    def skipped(self) -> int:
        return sum(is_skip for _, is_skip in self._acts)

    def answer(self, start: int, end: int, name: str | None) -> None:
        if name is not None and name not in self.keys:
            raise ValueError("gold has no such type")
        asked, given = self._asked(), self._moved(start, end)._replace(type=name)
        self._act([given] if given.span == asked.span else [asked._replace(type=None), given], False)

    def skip(self) -> None:
        self._act([self._asked()], True)

    def undo(self) -> None:
        if self._acts:
            self.sitting.undo()
            self._acts.pop()
            self.turn += 1

    def view(self) -> Json:
        question, last = self.question, None
        if self._acts:
            (*_, answer), is_skip = self._acts[-1]
            last = _shown(answer, 0) | {"skipped": is_skip}
        return {
            "turn": self.turn,
            "types": list(self.keys.items()),
            "total": len(self.questions),
            "answered": self.answered,
            "skipped": self.skipped,
            "last": last,
            "command": self.command,
            "question": question and _shown(question, len(question.tokens)),
            "precedents": self.precedents(question.start, question.end) if question else [],
        }

    def precedents(self, start: int, end: int) -> list[Json]:
        found = self.gold.of(self._moved(start, end).span)[:_MOST_PRECEDENTS]
        return [_shown(each.example, _CONTEXT) | {"times": each.times, "exact": each.is_exact} for each in found]

    def _asked(self) -> Answer:
        if not (question := self.question):
            raise ValueError("no question is left")
        return question

    def _moved(self, start: int, end: int) -> Answer:
        asked = self._asked()
        if not (type(start) is type(end) is int and 0 <= start < end <= len(asked.tokens)):
            raise ValueError("these are no bounds in the sentence")
        return Answer(asked.tokens, start, end, asked.type)

    def _act(self, answers: list[Answer], is_skip: bool) -> None:
        self.sitting.add(answers, is_skip)
        self._acts.append((answers, is_skip))
        self.turn += 1


def keys_for(types: Sequence[str]) -> dict[str, str]:
    """Its initial where that is free, else another of its letters, else any key. Past 61 types there is none."""
    keys, free = dict.fromkeys(types, ""), list(_KEYS)
    for wanted in (lambda name: name[0].lower(), str.lower, lambda _: _KEYS):
        for name in types:
            if not keys[name] and (key := next((key for key in wanted(name) if key in free), None)):
                keys[name] = key
                free.remove(key)
    return keys


def _shown(answer: Answer, context: int) -> Json:
    """Each word comes with the space before it."""
    first = max(answer.start - context, 0)
    # By the majority, since a browser goes by the first letter, which may be that of a foreign name.
    directions = Counter(map(unicodedata.bidirectional, "".join(answer.tokens)))
    return {
        "words": spaced(Sentence(answer.tokens))[first : answer.end + context],
        "start": answer.start - first,
        "end": answer.end - first,
        "type": answer.type,
        "direction": "rtl" if directions["R"] + directions["AL"] > directions["L"] else "ltr",
    }
