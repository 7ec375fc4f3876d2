import random

import pytest

from cnl_ray.core.answers import Answer, settled
from cnl_ray.core.questions import corrected, least_certain, lesson, most_telling
from cnl_ray.core.sentence import Entity, Sentence
from cnl_ray.core.voting import Span, relabel

WORDS = ("the", "old", "mayor", "of", "Lima", "left", "early")


def test_a_place_is_as_doubtful_as_its_likeliest_class_none_included():
    reading = [Span(0.45, 0, 3, ("PER",)), Span(0.35, 0, 3, ("ORG",)), Span(0.3, 2, 3, ("PER",))]
    reading += [Span(0.97, 4, 5, ("GPE",)), Span(0.03, 5, 6, ("PER",))]
    assert least_certain(reading, 2) == [Span(0.45, 0, 3, ("PER",)), Span(0.7, 2, 3, ())]


def test_the_least_certain_come_first_without_overlaps_or_closed_spans():
    doubts = [Span(0.6, 4, 5, ("GPE",)), Span(0.4, 0, 3, ("PER",)), Span(0.5, 2, 3, ()), Span(0.7, 6, 7, ())]
    assert most_telling([(WORDS, doubts)], 2) == [Answer(WORDS, 0, 3, "PER"), Answer(WORDS, 4, 5, "GPE")]
    assert most_telling([(WORDS, doubts)], 1, {(WORDS, 0, 3)}) == [Answer(WORDS, 2, 3, None)]


def test_the_same_words_are_asked_about_twice_at_most():
    doubts = [((word, str(n)), [Span(0.5, 0, 1, ())]) for n, word in enumerate(["Lima", "lima", "LIMA", "Quito"])]
    assert len(asked := most_telling(doubts, 4)) == 3
    assert "Quito" in [question.tokens[0] for question in asked]


def test_a_lesson_stresses_answers_and_leaves_other_doubts_out():
    reading = [
        Span(0.5, 0, 3, ("PER",)),
        Span(0.6, 4, 5, ("GPE",)),
        Span(0.95, 2, 3, ("PER",)),
        Span(0.5, 6, 7, ("X",)),
    ]
    made = lesson(reading, [Answer(WORDS, 0, 3, "ORG"), Answer(WORDS, 6, 7, None, by_model=True)], 0.4)
    assert made.entities == (Entity(0, 3, "ORG"), Entity(2, 3, "PER"), Entity(4, 5, "GPE"))
    assert made.weights == {(0, 3): 2, (4, 5): 0, (6, 7): 1}
    assert made.unsure_words() == {4}
    assert lesson([Span(0.5, 0, 5, ("PER",))], [Answer(WORDS, 4, 5, "GPE")], 0.4).unsure_words() == {0, 1, 2, 3}


@pytest.mark.parametrize("seed", range(40))
def test_no_labelling_contradicts_an_answer(seed):
    rng = random.Random(seed)

    def bounds():
        return sorted(rng.sample(range(len(WORDS) + 1), 2))

    answers = settled(Answer(WORDS, *bounds(), rng.choice(["A", "B", None])) for _ in range(4))
    reading = [Span(rng.choice([0.5, 0.99, 1.0]), *bounds(), (rng.choice("AB"),)) for _ in range(12)]
    for sentence in (relabel(Sentence(WORDS), corrected(reading, answers))[0], lesson(reading, answers, 0.4)):
        assert not sentence.crosses
        for answer in answers:
            assert sentence.types_by_span().get((answer.start, answer.end), (None,)) == (answer.type,)
