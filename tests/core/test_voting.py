import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnl_ray.core import cnlc
from cnl_ray.core.sentence import Entity, Sentence
from cnl_ray.core.voting import Span, relabel, spans_of, vote, weighed
from tests.core.sentences import quick, sentence, sentences

GIVEN = sentence("the old king met a priest of Rome", (0, 3, "PER"))
SPANS = st.lists(
    st.builds(
        lambda p, a, n, t: Span(p, a, a + n, (t,)),
        st.floats(0, 1),
        st.integers(0, 5),
        st.integers(1, 4),
        st.sampled_from("AB"),
    )
)


def test_a_vote_is_a_weighted_mean_in_which_silence_counts_against():
    twice = [Span(0.2, 0, 1, ("A",)), Span(0.6, 0, 1, ("A",))]  # as from two windows
    voted = vote([(3, twice), (1, [Span(1.0, 0, 1, ("A",)), Span(0.8, 2, 3, ("B",))])])
    assert {span[1:]: span.probability for span in voted} == pytest.approx({(0, 1, ("A",)): 0.7, (2, 3, ("B",)): 0.2})


def test_likely_finds_in_new_words_are_labelled_with_their_nesting():
    spans = [Span(0.9, 4, 8, ("PER",)), Span(1.0, 7, 8, ("GPE",)), Span(0.2, 4, 6, ("PER",))]
    labelled, doubt = relabel(GIVEN, spans)
    assert labelled.entities == (Entity(0, 3, "PER"), Entity(4, 8, "PER"), Entity(7, 8, "GPE"))
    assert doubt == pytest.approx((0.1 + 0.2) / 4)


def test_a_kept_span_is_as_wrong_as_it_is_unlikely_and_a_suspicion_is_never_kept():
    labelled, doubt = relabel(GIVEN, [Span(0.45, 7, 8, ("GPE",)), Span(0.6, 5, 6, ())])
    assert labelled.entities == (Entity(0, 3, "PER"), Entity(7, 8, "GPE"))
    assert doubt == pytest.approx((0.55 + 0.6) / 3)


def test_a_span_within_a_given_entity_is_no_doubt_and_one_that_reaches_out_is():
    assert relabel(GIVEN, [Span(0.5, 1, 3, ("ORG",))]) == (GIVEN, 0)
    assert relabel(GIVEN, [Span(0.8, 0, 6, ("PER",))]) == (GIVEN, pytest.approx(0.4))


@quick
@given(sentences(), SPANS)
def test_relabelling_keeps_every_entity_and_nests_well(gold, spans):
    labelled, doubt = relabel(gold, [span for span in spans if span.end <= len(gold.tokens)])
    assert set(gold.entities) <= set(labelled.entities)
    assert not labelled.crosses
    assert doubt >= 0


@quick
@given(sentences())
def test_certain_composite_labels_come_back_without_doubt(gold):
    spans = spans_of(cnlc.encode(gold), [1.0] * len(gold.tokens))
    labelled, doubt = relabel(Sentence(gold.tokens), spans)
    assert (labelled.entities, doubt) == (gold.entities, 0)


@pytest.mark.parametrize(("is_voter_right", "share"), [(True, 1.0), (False, 0.0)])
def test_dev_gives_the_vote_to_the_model_that_is_right(is_voter_right, share):
    truth = Sentence(["Ann", "left"], [Entity(0, 1, "PER")])
    right, wrong = [Span(0.9, 0, 1, ("PER",))], [Span(0.9, 1, 2, ("PER",))]
    ballot, scores = weighed([(wrong, right) if is_voter_right else (right, wrong)], [truth])
    assert ballot.voter_share == share
    assert scores == {"tagger": 100 * (1 - share), "voters": 100 * share, "vote": 100}
