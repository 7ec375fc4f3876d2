"""Asks the user's language model about spans, and judges it against the vote."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from math import comb
from typing import NamedTuple

import regex

from cnl_ray.answering.precedents import Precedents
from cnl_ray.core.answers import Answer
from cnl_ray.core.prompts import without_thoughts
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine.processes import progress_bar
from cnl_ray.formats import spaced
from cnl_ray.models.generators.endpoint import Endpoint, Request
from cnl_ray.steps.ask import awaited

_BRACKETS = (("[[", "]]"), ("<<", ">>"), ("⟦", "⟧"))
_MENTIONS, _PRECEDENTS = 4, 4  # of gold in a prompt: for each type, and for the span
_MOST_TOKENS = 64
_BATCH = 64  # requests between two updates of the progress bar, at least
_CHANCE = 0.05


class Answerer:
    def __init__(self, endpoint: Endpoint, descriptions: Mapping[str, str], gold: Precedents) -> None:
        self.endpoint, self.descriptions, self.gold = endpoint, descriptions, gold
        self.unanswered = Counter[str]()  # by cause
        self._none = "NO_ENTITY" if "NONE" in map(str.upper, descriptions) else "NONE"
        self._choices: dict[str, str | None] = {**{name: name for name in descriptions}, self._none: None}
        self._words = {"no entity": None} | self._choices  # the prompt's own gloss
        self._choice = regex.compile(
            r"""(?im)^(?:(?:(?!\b(?:no|not|never|cannot)\b|n['’]t\b).){0,30}\b(?:answer|type|label)(?: is)?\b)?"""
            r"""[\s*`"':]*(\L<choices>)[*`"']*"""
            r"""(?:\.?[*`"' ]*$|[:.] | [-–—(])""",
            choices=list(self._words),
        )
        self._mentions = defaultdict[str, Counter[str]](Counter)
        for sentence in gold.sentences:
            for entity in sentence.entities:
                self._mentions[entity.type][_text(sentence.words(entity))] += 1

    def answers(self, questions: Sequence[Answer], title: str) -> list[Answer | None]:
        """None where it names no single type."""
        found: list[Answer | None] = []
        size = max(_BATCH, 4 * self.endpoint.resources.requests)
        with progress_bar(title, len(questions), "request") as bar:
            while batch := questions[len(found) : len(found) + size]:
                replies = awaited(self.endpoint.answers([Request(self.prompt(q), _MOST_TOKENS, 0) for q in batch]))
                for question, reply in zip(batch, replies, strict=True):
                    found.append(answer := self.read(question, reply.text))
                    if not answer:
                        cause = "it was filtered" if reply.filtered else "the reply names no single type"
                        self.unanswered[reply.fault or cause] += 1
                bar.update(len(batch))
        return found

    def prompt(self, question: Answer) -> str:
        """The span is marked in place, since models miscount offsets. The vote's guess would only be echoed."""
        examples = [each.example for each in self.gold.of(question.span)[:_PRECEDENTS]]
        text = " ".join(token for each in (question, *examples) for token in each.tokens)
        left, right = next((pair for pair in _BRACKETS if not any(mark in text for mark in pair)), _BRACKETS[-1])

        def marked(answer: Answer) -> str:
            words = spaced(Sentence(answer.tokens))
            inside = "".join(words[answer.start : answer.end])
            before = "".join(words[: answer.start]) + " " * inside.startswith(" ")
            return f"{before}{left}{inside.lstrip()}{right}{''.join(words[answer.end :])}"

        lines = ["A corpus for named-entity recognition has these types:", ""]
        for name, description in self.descriptions.items():
            mentions = ", ".join(f'"{words}"' for words, _ in self._mentions[name].most_common(_MENTIONS))
            lines.append(f"{name}: {description}" + f" (such as {mentions})" * bool(mentions))
        lines += [
            f"{self._none}: no entity of these types, or one with a word too many or too few",
            "",
            f"Entities may lie inside each other. Give the type of exactly the words between {left} and {right}. "
            f"Answer with one of {', '.join(self._choices)}, and nothing else.",
        ]
        for example in examples:
            lines += ["", f"Sentence: {marked(example)}", f"Type: {example.type or self._none}"]
        return "\n".join([*lines, "", f"Sentence: {marked(question)}", "Type:"])

    def read(self, question: Answer, reply: str) -> Answer | None:
        """A type counts only where a line begins with it, so that "not a PER" is no answer."""
        said = set(self._choice.findall("\n".join(without_thoughts(reply).splitlines())))
        named = {name for word in said for name in self._words if word == name} or {
            name for word in said for name in self._words if word.casefold() == name.casefold()
        }
        if len(named) != 1 or len({word.casefold() for word in said}) != 1:
            return None
        return question._replace(type=self._words[named.pop()], by_model=True)


def _text(tokens: tuple[str, ...]) -> str:
    return "".join(spaced(Sentence(tokens)))


class Trial(NamedTuple):
    """On dev's doubtful spans. Where the model gives no answer, the vote's stands, as it would in use."""

    spans: int
    model_right: int
    vote_right: int
    only_model_right: int
    model_f1: float
    vote_f1: float

    @classmethod
    def of(cls, dev: Sequence[tuple[Answer, str | None]], answers: Sequence[Answer | None]) -> "Trial":
        truth, vote = [name for _, name in dev], [question.type for question, _ in dev]
        model = [(answer or question).type for (question, _), answer in zip(dev, answers, strict=True)]

        def right(labels: list[str | None]) -> set[int]:
            return {place for place, name in enumerate(labels) if name == truth[place]}

        def f1(labels: list[str | None]) -> float:
            found = sum(truth[place] is not None for place in right(labels))
            return 200 * found / max(sum(name is not None for name in (*labels, *truth)), 1)

        return cls(len(dev), len(right(model)), len(right(vote)), len(right(model) - right(vote)), f1(model), f1(vote))

    @property
    def is_won(self) -> bool:
        """By a sign test, so not by luck; and in F1, so not by saying "no entity" to everything."""
        wins = self.only_model_right
        differing = 2 * wins - (self.model_right - self.vote_right)
        by_chance = sum(comb(differing, count) for count in range(wins, differing + 1)) / 2**differing
        return by_chance <= _CHANCE and self.model_f1 > self.vote_f1
