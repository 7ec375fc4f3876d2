"""Words and sentences of a text, as character offsets."""

import re
from bisect import bisect_left
from collections.abc import Iterable

import regex
import sentencex
from unicode_segmentation_rs import split_word_bounds

from cnl_ray.core.eligibility import MAX_WORDS
from cnl_ray.formats.text import wrapping

Range = tuple[int, int]

_CHUNK = re.compile(r"\S+")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|$)")
_DETACHED = re.compile(r"(?<!\S)[,.，。、](?!\S)")
_ELLIPSIS = re.compile(r"\.(?:\s\.){2,}")  # print spaces its dots too
_ATTACHED = re.compile(r"\w[,;!?](?!\S)|\w\.[\"'”’)]*\s*$")
_ATTACHED_WIDE = re.compile(r"\w[，。、！？]")
_QUOTES = regex.compile(r"(?<!\w)['’]|['’](?!\w)|[\p{Quotation_Mark}`--['’]]", regex.V1)
_STOP_IN_SPEECH = regex.compile(r"[!?](?= ?[\p{Quotation_Mark})\]]+\s+\p{Ll})")  # "Go!" she said
_LAST_STOP = re.compile(r"\.(?=[\"'”’]\s+[A-Z])")  # "No." is no abbreviation
_BRACKETS = re.compile(r"(\([^()]{0,200}\)|\[[^\[\]]{0,200}\])|[()\[\]]")  # a short aside stays whole
_SMALL_INITIAL = regex.compile(r"(?<=\.\s+)\p{Ll}(?=\p{Ll}{0,3}[\p{Lu}\d]|-\w)")
_OPENING = regex.compile(r"(?r)(?:(?<!\S)[\p{Quotation_Mark}`(\[]{1,3}|(?<!\S)(?:[“‘„«(\[]|``) |[“‘「『（]){1,3}")
_WORD_END = regex.compile(r"[\p{L}\p{N}]\p{M}*$")
# The language is unknown, so a sentence ends only where both rule sets agree: "Dr. Lee", "am 23. April".
_LANGUAGES = ("en", "de")
_BY_LETTERS = {"ru": re.compile("[а-я]"), "da": re.compile("[æøå]"), "es": re.compile("[ñ¿¡]")}  # these must agree too


def _evidence(line: str) -> int:
    """Above zero where punctuation stands apart from words, as after a tokeniser; below where it clings to them."""
    detached = len(_DETACHED.findall(_ELLIPSIS.sub("…", line)))
    return detached - len(_ATTACHED.findall(line)) - 3 * len(_ATTACHED_WIDE.findall(line))


def tokenised_bias(lines: Iterable[str]) -> int:
    """How far the lines around a line speak for its being tokenised."""
    evidence = [_evidence(line) for line in lines]
    tokenised, raw = sum(value > 0 for value in evidence), sum(value < 0 for value in evidence)
    return 3 if tokenised > 4 * raw else int(tokenised > raw)


def sentence_starts(text: str) -> set[int]:
    """Offsets of the first characters of sentences."""
    # `sentencex` ends no sentence between two marks that it takes for a pair, nor before a name such as p65.
    plain = _QUOTES.sub(" ", _LAST_STOP.sub("!", _STOP_IN_SPEECH.sub(",", text)))
    plain = _SMALL_INITIAL.sub("X", _BRACKETS.sub(lambda found: found[1] or " ", plain))
    likely = (language for language, letters in _BY_LETTERS.items() if not text.isascii() and letters.search(text))
    found = (sentencex.get_sentence_boundaries(language, plain) for language in (*_LANGUAGES, *likely))
    starts = ({p["start_index"] + len(p["text"]) - len(p["text"].lstrip()) for p in parts} for parts in found)
    quotes = [found.start() for found in re.finditer('"', text)]
    return {_with_opening_marks(text, at, quotes) for at in set.intersection(*starts)}


def _with_opening_marks(text: str, start: int, quotes: list[int]) -> int:
    """Among tokens, only their count shows whether a straight quotation mark opens or closes."""
    if text.endswith(' " ', 0, start) and bisect_left(quotes, start) % 2:
        return start - 2
    return found.start() if (found := _OPENING.match(text, 0, start)) else start


def _words(chunk: str) -> list[str]:
    """Unicode's word boundaries, except that hyphenated words stay whole."""
    if chunk.isascii() and chunk.isalpha():
        return [chunk]
    words: list[list[str]] = []
    for piece in split_word_bounds(chunk):
        if len(words) > 1 and words[-1] == ["-"] and piece[0].isalnum() and _WORD_END.search(words[-2][-1]):
            words.pop()
            words[-1] += ["-", piece]
        else:
            words.append([piece])
    return ["".join(word) for word in words]


def located(text: str, tokens: object) -> list[Range] | None:
    """A tool's own tokens, found by their text since their offsets may be counted as wrongly as the spans'."""
    ranges, at = [], 0
    for token in tokens if isinstance(tokens, list) else []:
        word = token.get("text") if isinstance(token, dict) else token
        if not isinstance(word, str) or (start := text.find(word, at)) < 0 or text[at:start].strip():
            return None  # word pieces, for instance
        at = start + len(word)
        ranges.append((start, at))
    return ranges if ranges and not text[at:].strip() else None


def segment(text: str, bias: int | None = None, wrapped: bool = False) -> tuple[list[Range], set[int]]:
    """The tokens of a text and the offsets at which its sentences start. Tokenised lines keep their tokens."""
    lines = {line.start(): line[0].rstrip("\r\n") for line in _LINE.finditer(text)}
    bias = tokenised_bias(lines.values()) if bias is None else bias
    tokens: list[Range] = []
    starts: set[int] = set()
    for paragraph in wrapping.paragraphs(lines.items(), wrapping.width_of([*lines.values()]), stray_breaks=not bias):
        start, last = min(paragraph), max(paragraph)
        passage = text[start : (end := last + len(lines[last]))]
        chunks = list(_CHUNK.finditer(text, start, end))
        tokenised = _evidence(passage) + bias > 0
        starts.update(chunk.start() for chunk in chunks[:1])
        # A tokenised line is one sentence, unless it is too long to be used as one.
        if not tokenised or wrapped or len(paragraph) > 1 or len(chunks) > MAX_WORDS:
            starts.update(start + at for at in sentence_starts(passage.replace("\r", " ").replace("\n", " ")))
        for chunk in chunks:
            at = chunk.start()
            for word in [chunk[0]] if tokenised else _words(chunk[0]):
                tokens.append((at, at + len(word)))
                at += len(word)
    return tokens, starts
