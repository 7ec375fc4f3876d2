"""From tokens back to text that reads naturally."""

from collections.abc import Sequence
from itertools import pairwise

import regex

from cnl_ray.core.sentence import Sentence

_CLINGS_LEFT = regex.compile(r"[,.;:!?%…\p{Pe}”’،؛؟।]+|(?i:['’](?:s|re|ve|ll|d|m)|n['’]t)")
_CLINGS_RIGHT = regex.compile(r"[\p{Ps}“‘¿¡$£]")
_UNSPACED = regex.compile(r"[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")
_WIDE_PUNCTUATION = regex.compile(r"[\u3001-\u303f\uff01-\uff0f\uff1a-\uff1f]")


def natural_spaces(tokens: Sequence[str]) -> list[bool]:
    """Whether a space follows each token, for sentences whose file did not say."""
    sides = []  # whether each token clings to its left and to its right
    in_quotes = in_german_quotes = False
    for token in tokens:
        if token == '"':
            sides.append((in_quotes, not in_quotes))
            in_quotes = not in_quotes
        elif token == "“" and in_german_quotes:
            sides.append((True, False))
            in_german_quotes = False
        else:
            in_german_quotes |= token == "„"
            wide = bool(_WIDE_PUNCTUATION.fullmatch(token))
            sides.append((wide or bool(_CLINGS_LEFT.fullmatch(token)), wide or bool(_CLINGS_RIGHT.fullmatch(token))))
    spaces = [
        not (left[1] or right[0] or _joined(first, second))
        for (left, right), (first, second) in zip(pairwise(sides), pairwise(tokens), strict=True)
    ]
    return [*spaces, False]


def _joined(first: str, second: str) -> bool:
    """Scripts without spaces take none beside their own letters, digits or punctuation."""
    edges = first[-1:], second[:1]
    unspaced = [bool(_UNSPACED.match(edge)) for edge in edges]
    return all(unspaced) or (any(unspaced) and not edges[unspaced.index(False)].isalpha())


def spaces_of(sentence: Sentence) -> list[bool]:
    return [*sentence.spaces[:-1], False] if sentence.spaces else natural_spaces(sentence.tokens)
