from hypothesis import given
from hypothesis import strategies as st

from cnl_ray.core.answers import Answer, settled
from cnl_ray.core.sentence import Entity, Sentence

WORDS, OTHER = tuple("abcde"), tuple("vwxyz")


def said(start, end, name, by_model=False, tokens=WORDS):
    return Answer(tokens, start, end, name, by_model)


def test_a_later_answer_replaces_an_earlier_but_a_models_never_a_persons():
    first, second, models = said(0, 2, "PER"), said(0, 2, None), said(0, 2, "ORG", True)
    assert settled([first, second]) == settled([first, second, models]) == settled([models, second]) == [second]
    assert settled([said(0, 2, "PER", True), models]) == [models]


def test_of_two_entities_that_cross_one_stays():
    left, right = said(0, 2, "PER"), said(1, 3, "ORG")
    assert (settled([left, right]), settled([right, left])) == ([right], [left])
    assert settled([left, right._replace(by_model=True)]) == [left]
    assert settled([left, right, right._replace(type=None)]) == [left, right._replace(type=None)]


def test_nesting_neighbours_and_other_sentences_do_not_cross():
    answers = [said(0, 2, "PER"), said(0, 3, "ORG"), said(1, 4, None), said(3, 5, "PER"), said(1, 4, "X", tokens=OTHER)]
    assert settled(answers[::-1]) == answers


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 3), st.sampled_from([None, "A", "B"]), st.booleans())))
def test_what_is_settled_is_consistent_and_stays_so(drawn):
    kept = settled(said(start, start + length, name, by_model) for start, length, name, by_model in drawn)
    assert len({answer.span for answer in kept}) == len(kept)
    assert not Sentence(WORDS, [Entity(*answer[1:4]) for answer in kept if answer.type]).crosses
    assert settled(kept) == settled(kept[::-1]) == kept
