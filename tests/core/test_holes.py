import random

from hypothesis import given
from hypothesis import strategies as st

from cnl_ray.core.holes import draw_holes, refilled
from cnl_ray.core.sentence import Entity, Sentence
from tests.core.sentences import quick, sentence

HOUSE = sentence("Das Haus von Anna in Köln brennt heute .", (0, 6, "FAC"), (3, 4, "PER"), (5, 6, "GPE"))
SCHOOL = Sentence("听说北京大学今天开学了", (Entity(2, 6, "ORG"), Entity(2, 4, "GPE")))


def test_holes_are_content_words_of_the_kinds_asked_for():
    stop_words, rng = {"das", "von", "in", "heute"}, random.Random(0)
    assert draw_holes(HOUSE, stop_words, False, (1, 0), rng) == [(6, 7)]
    assert draw_holes(HOUSE, stop_words, False, (0, 1), rng) == [(1, 2), (3, 4), (5, 6)]
    assert len(draw_holes(HOUSE, stop_words, False, (1e-9, 1e-9), rng)) == 1
    assert draw_holes(sentence("1 .", (0, 1, "X")), (), False, (1, 1), rng) == []


@quick
@given(st.integers(), st.integers(1, 4))
def test_words_of_another_length_keep_the_nesting(seed, length):
    holes = draw_holes(SCHOOL, (), True, (0.5, 0.5), random.Random(seed))
    new = refilled(SCHOOL, holes, [["新"] * length] * len(holes))
    town, rest = (("新" * length if hole in holes else old) for hole, old in (((2, 4), "北京"), ((4, 6), "大学")))
    assert [("".join(new.words(entity)), entity.type) for entity in new.entities] == [
        (town + rest, "ORG"),
        (town, "GPE"),
    ]
