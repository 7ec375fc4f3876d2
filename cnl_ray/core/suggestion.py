"""Which sentences are most worth a person's time: many expected mistakes a word, and unlike those already chosen."""

import heapq
from collections import Counter
from collections.abc import Container, Iterable

from cnl_ray.core.sentence import Sentence

_OPENING = 5  # words' worth of time that any sentence takes
_POOL = 20  # times the count: the most doubtful, among which variety chooses
_AGAIN = 0.3  # of its worth, for a word that a chosen sentence has


def worth_labelling(doubted: Iterable[tuple[Sentence, float]], count: int, known: Container[str]) -> list[Sentence]:
    """The most worthwhile first. Each comes with its doubt, and `known` are the words that gold has."""
    rated = ((doubt * (1 + len(s.entities)) / (len(s.tokens) + _OPENING), s) for s, doubt in doubted)
    pool = heapq.nlargest(_POOL * count, rated, key=lambda pair: pair[0])
    chosen, covered = list[Sentence](), Counter[str]()
    waiting = [(-rate, place) for place, (rate, _) in enumerate(pool)]
    while waiting and len(chosen) < count:
        place = heapq.heappop(waiting)[1]
        rate, sentence = pool[place]
        words = _telling_words(sentence, known)
        now = (-rate * sum(_AGAIN ** covered[word] for word in words) / len(words), place)
        if waiting and now > waiting[0]:  # worth only falls, so the others need no new look
            heapq.heappush(waiting, now)
        else:
            chosen.append(sentence)
            covered.update(words)
    return chosen


def _telling_words(sentence: Sentence, known: Container[str]) -> list[str]:
    heads = (sentence.tokens[entity.end - 1] for entity in sentence.entities)
    new = (token for token in sentence.tokens if token not in known)
    return sorted({word.casefold() for word in [*heads, *new] or sentence.tokens})
