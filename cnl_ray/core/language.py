"""The corpus's language and its stop words."""

from collections import Counter
from functools import cache
from typing import Any

import stopwordsiso

_SAMPLED_WORDS = 2000
_MOST_REPEATS = 5  # of a word in the sample
_LEAST_WORDS = 8
_FREQUENT_WORDS = 50
_WRITTEN_AS = {"zxx": None, "pcm": "en", "wuu": "zh", "yue": "zh", "ary": "ar", "arz": "ar"}  # as the models name them


def detect_language(words: Counter[str]) -> str | None:
    """None where there are too few words to tell, or they are of no language."""
    common = [(word, count) for word, count in words.most_common(_SAMPLED_WORDS) if word.isalpha()]
    # Names are spelt alike in many languages, and a corpus of entities is full of them.
    plain = [(word, count) for word, count in common if word == word.lower()]
    if len(chosen := plain if len(plain) >= _LEAST_WORDS else common) < _LEAST_WORDS:
        return None
    is_by_character = all(len(word) == 1 for word, _ in chosen[:_FREQUENT_WORDS])
    sample = ("" if is_by_character else " ").join(
        word for turn in range(_MOST_REPEATS) for word, count in chosen if count > turn
    )
    code: str = _identifier().classify(sample)[0]
    return _WRITTEN_AS.get(code, code)


def is_english(language: str) -> bool:
    return base_code(language) == "en"


def base_code(language: str) -> str:
    code = language.partition("_")[0]
    return {"eng": "en", "nb": "no"}.get(code, code)


def strays_into_english(text: str, language: str) -> bool:
    if is_english(language):
        return False
    scores = dict(_identifier().rank(text))
    return bool(scores["en"] > scores.get(base_code(language), float("inf")))


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)


def has_stop_words(language: str) -> bool:
    return bool(_listed(language))


def stop_words(language: str, words: Counter[str]) -> set[str]:
    """The language's list, or the corpus's most frequent words where there is none."""
    return _listed(language) or {word.casefold() for word, _ in words.most_common(_FREQUENT_WORDS)}


def _listed(language: str) -> set[str]:
    return {word.casefold() for word in stopwordsiso.stopwords(base_code(language))}
