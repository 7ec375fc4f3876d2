"""The checks on a generated sentence that need no model."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import regex

from cnl_ray.core.template import Word

_MARKER = regex.compile(r"<(?:/?s|mask|pad|unk|extra_id_\d+|[BI]-.*)>|[\ufffd\p{Cc}]")
# Letters, marks, digits and signs; and punctuation that is part of a number or a name, as in -5, 1.5 and CD4-.
_MEANINGFUL = regex.compile(r"[^\W_\u200c\u200d]|(?![`^¨´])\p{S}|[%‰#&@′]|(?<=\d)[.,:/](?=\d)|(?<=\d)-|-(?=\d)")
_MINUS = regex.compile(r"(?<=\p{L})[-−](?= |$)")  # as in ER- tumours
_DASH = regex.compile(r"[\p{Pd}−]+")
_BRACKETS = {")": "(", "]": "[", "}": "{"}
_QUOTES = ('"', "“”„", "«»", "「」")
_LONGEST_LOOP = 8


def text_key(tokens: Iterable[str]) -> int:
    """Equal for sentences that differ only in case, punctuation or splitting; fits a signed 64-bit column."""
    text = _MINUS.sub("¬", unicodedata.normalize("NFKC", " ".join(tokens)).casefold())  # as a sign that is no dash
    text = _DASH.sub("-", text.replace(" ", ""))
    return short_hash("".join(_MEANINGFUL.findall(text)))


def short_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def leaks_marker(text: str) -> bool:
    """Whether generated text spells a mask or a tag, or holds a broken character."""
    return _MARKER.search(text) is not None


def has_loop(words: Sequence[Word], by_character: bool = False) -> bool:
    """Whether the generator repeated itself. Repeats that lie wholly in entities are the corpus's own."""
    texts = [word.text.casefold() for word in words]
    new = [not word.in_entity for word in words]
    if by_character and any(texts[i] == texts[i + 1] == texts[i + 2] and new[i] for i in range(len(texts) - 2)):
        return True
    for size in range(1 + by_character, _LONGEST_LOOP + 1):  # many words double a character
        for start in range(len(texts) - 2 * size + 1):
            middle, end = start + size, start + 2 * size
            if texts[start:middle] == texts[middle:end] and any(new[start:end]):
                return True
    for size, most in ((3, 2), (5, 1)):
        phrases = Counter(tuple(texts[i : i + size]) for i in range(len(texts) - size + 1) if all(new[i : i + size]))
        if max(phrases.values(), default=0) > most:
            return True
    return False


def is_balanced(tokens: Iterable[str]) -> bool:
    """Whether brackets and double quotes pair up. Which quote opens differs by language, so most are only counted."""
    text, opened = "".join(tokens), []
    pairs = _BRACKETS | ({"”": "“"} if "“" in text and "„" not in text else {})
    for character in text:
        if character in pairs.values():
            opened.append(character)
        elif character in pairs and (not opened or opened.pop() != pairs[character]):
            return False
    return not opened and all(sum(map(text.count, kind)) % 2 == 0 for kind in _QUOTES)
