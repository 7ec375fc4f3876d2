"""Splits generated text into tokens the way the corpus does."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import regex

from cnl_ray.core.sentence import Sentence

_MARK = regex.compile(r"([\p{P}\p{S}])\1*")
_CLITIC = regex.compile(r"n?['’]\p{L}{1,2}")
_ELISION = regex.compile(r"\p{L}{1,2}['’]")
_SUFFIX = regex.compile(r"-(?!alpha|beta|gamma|delta|kappa)\p{Ll}{4,}")  # a Greek letter is part of a name
_NAME_AND_SUFFIX = regex.compile(rf"(.*[\p{{Lu}}\d].*)({_SUFFIX.pattern})")
_STOP = regex.compile(
    r"(?<=\p{L}.*?)(?:[.!?]+[\"'”’»)]*(?=\s+[^\s\p{Ll}])|[。！？]+[”」』）]*(?=[^”」』）])|(?=\n\s*\n))", regex.S
)
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")
_UNSPACED_RUN = regex.compile(rf"(?:{UNSPACED.pattern}[\p{{M}}ー]*)+")
_SEGMENTED = regex.compile(f"{UNSPACED.pattern} {UNSPACED.pattern}|^{UNSPACED.pattern}+$")  # or one name alone
_LONGEST_WORD = 300  # characters; a longer one is junk, whose marks could exhaust the stack


def spaces_in(text: str, tokens: Iterable[str]) -> tuple[bool, ...]:
    """Whether a space follows each token in the text that it came from."""
    end = 0
    return tuple(text[(end := text.index(token, end) + len(token)) : end + 1].isspace() for token in tokens)


def _place(word: str, mark: regex.Match[str]) -> str:
    if mark.start() == 0:
        return "start"
    if mark.end() == len(word):
        return "end"
    return "number" if word[mark.start() - 1].isdigit() and word[mark.end()].isdigit() else "inside"


def _digest(salt: str, word: str) -> str:
    return hashlib.sha256((salt + word).encode(errors="surrogatepass")).hexdigest()[:16]


@dataclass(frozen=True)
class _Digests:
    """Words that can be asked for, but not listed."""

    salt: str
    digests: frozenset[str]

    def __contains__(self, word: str) -> bool:
        return _digest(self.salt, word) in self.digests


@dataclass(frozen=True)
class Splitter:
    known: frozenset[str] | _Digests
    glued: frozenset[tuple[str, str]]  # (mark, place in the word) pairs that the corpus leaves attached
    clitics: tuple[str, ...]  # such as 's and n't
    elisions: tuple[str, ...]  # such as l'
    parts_suffixes: bool  # from a name, as in `NF-AT -binding`
    by_character: bool
    longest_unspaced: int  # of the corpus's words in a script without spaces

    @classmethod
    def learn(cls, words: Counter[str]) -> Splitter:
        clitics = tuple(sorted(filter(_CLITIC.fullmatch, words), key=lambda word: (-len(word), word)))
        elisions = tuple(sorted(filter(_ELISION.fullmatch, words), key=lambda word: (-len(word), word)))
        attached: Counter[tuple[str, str]] = Counter()
        for word, count in words.items():
            if word not in clitics and word not in elisions and not _MARK.fullmatch(word):
                for mark in _MARK.finditer(word):
                    attached[mark[0], _place(word, mark)] += count
        glued = {pair for pair, count in attached.items() if count > words[pair[0]]}
        glued |= {(".", "number"), (",", "number"), (":", "number"), ("'", "inside"), ("’", "inside")}
        if not words["-"] or attached["-", "inside"] * 4 > words["-"]:  # a lone hyphen is often a dash
            glued |= {("-", "inside"), ("-", "number")}
        unspaced = [word for word in words if UNSPACED.match(word)]
        by_character = bool(unspaced) and all(len(word) == 1 for word in unspaced)
        parts_suffixes, longest = any(map(_SUFFIX.fullmatch, words)), max(map(len, unspaced), default=0)
        return cls(frozenset(words), frozenset(glued), clitics, elisions, parts_suffixes, by_character, longest)

    def to_json(self) -> dict[str, object]:
        """For a folder that is shared: the rules, and digests of only those words that are exceptions to them."""
        if not isinstance(known := self.known, _Digests):
            salt = _digest("", " ".join(sorted(known)))  # unknown without the corpus, yet the same in every run
            known = _Digests(salt, frozenset(_digest(salt, word) for word in self._exceptions(known)))
        return vars(self) | {"known": sorted(known.digests), "salt": known.salt, "glued": sorted(self.glued)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Splitter:
        known, glued = _Digests(stored["salt"], frozenset(stored["known"])), frozenset(map(tuple, stored["glued"]))
        rules = {name: stored[name] for name in ("parts_suffixes", "by_character", "longest_unspaced")}
        return cls(known, glued, tuple(stored["clitics"]), tuple(stored["elisions"]), **rules)

    def _exceptions(self, words: Iterable[str]) -> list[str]:
        rules = replace(self, known=frozenset())
        return [
            word
            for word in words
            if not rules._split_word(word) == rules._parted(word) == [word] or (word[1:] and UNSPACED.match(word))
        ]

    def split(self, text: str) -> list[str]:
        if self.by_character:
            text = UNSPACED.sub(r" \g<0> ", text)
        elif self.longest_unspaced and _SEGMENTED.search(text):
            text = _UNSPACED_RUN.sub(lambda run: self._segment(run[0], self.longest_unspaced), text)
        elif self.longest_unspaced:
            text = _UNSPACED_RUN.sub(lambda run: f" {self._segment(run[0], 1)} ", text)
        return [token for word in text.split() for token in self._split_word(word)]

    def split_anew(self, sentence: Sentence) -> Sentence:
        """Unlabelled running text that a reader has split by general rules. Text that came as tokens keeps them."""
        if not sentence.spaces or (not self.longest_unspaced and all(sentence.spaces[:-1])):
            return sentence
        text = "".join(token + " " * space for token, space in zip(sentence.tokens, sentence.spaces, strict=True))
        tokens = [part for token in self.split(text) for part in self._parted(token)]
        return Sentence(tuple(tokens), (), sentence.id, sentence.doc_id, spaces_in(text, tokens))

    def first_sentence_end(self, text: str, starts: Callable[[str], Container[int]]) -> int | None:
        """None until a second sentence has begun.

        A full stop ends none after an initial or an abbreviation of the corpus, or where `starts` sees none begin.
        """
        for stop in _STOP.finditer(text):
            word, rest = text[: stop.end()].split()[-1].lstrip('(“‘"'), text[stop.end() :].lstrip()
            if not word.endswith("."):
                return stop.end()
            is_short_form = any(map(str.isalpha, word)) and (word in self.known or len(word) == 2)
            if not is_short_form and (not rest[:1].isalnum() or len(text) - len(rest) in starts(text)):
                return stop.end()
        return None

    def _segment(self, rest: str, longest_word: int) -> str:
        """A run too long to be one word, cut into the longest known words and else into characters."""
        if len(rest) <= longest_word:
            return rest
        words = []
        while rest:
            prefixes = (rest[:size] for size in range(self.longest_unspaced, 1, -1))
            words.append(next((prefix for prefix in prefixes if prefix in self.known), rest[0]))
            rest = rest.removeprefix(words[-1])
        return " ".join(words)

    def _split_word(self, word: str) -> list[str]:
        if not word or word in self.known or _MARK.fullmatch(word) or len(word) > _LONGEST_WORD:
            return [word] if word else []
        for clitic in self.clitics:
            if word.endswith(clitic):
                return [*self._split_word(word.removesuffix(clitic)), clitic]
        for elision in self.elisions:
            if word.startswith(elision) and word[len(elision) :].isalpha():
                return [elision, word[len(elision) :]]
        # From the right, except that a known abbreviation keeps its full stop: `(Mr.` parts after the bracket.
        marks = list(_MARK.finditer(word))
        before_known = [mark for mark in marks if (rest := word[mark.end() :]) in self.known and rest[:1].isalnum()]
        for mark in [*before_known, *reversed(marks)]:
            if (mark[0], _place(word, mark)) not in self.glued:
                return [*self._split_word(word[: mark.start()]), mark[0], *self._split_word(word[mark.end() :])]
        return [word]

    def _parted(self, word: str) -> list[str]:
        """Only running text needs this: a generator has learnt from the corpus where to put a space."""
        found = self.parts_suffixes and len(word) <= _LONGEST_WORD and _NAME_AND_SUFFIX.fullmatch(word)
        return [*self._parted(found[1]), found[2]] if found and word not in self.known else [word]
