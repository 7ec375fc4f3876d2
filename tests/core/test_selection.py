import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnl_ray.core.selection import duplicates, keep_balanced, keep_best, least_fluent, may_contradict
from tests.core.sentences import quick

# (group or key, score), with many ties
ROWS = st.lists(st.tuples(st.integers(-2, 2), st.integers(-5, 0).map(float)), min_size=1, max_size=30)


def columns(rows):
    return (np.array(column) for column in zip(*rows, strict=True))


@quick
@given(ROWS)
def test_one_best_row_of_each_key_is_no_duplicate(rows):
    keys, scores = columns(rows)
    first = ~duplicates(keys, scores)
    assert sorted(zip(keys[first], scores[first], strict=True)) == sorted(dict(sorted(rows)).items())


@quick
@given(ROWS, st.sampled_from([0.01, 0.35, 0.7, 1.0]), st.sampled_from([0.0, 0.5, 1.0]))
def test_both_rules_keep_the_asked_count_and_the_best_rows(rows, rate, nested_share):
    groups, scores = columns(rows)
    plain = keep_best(scores, rate)
    balanced = keep_balanced(scores, groups, np.full(len(rows), 2), 2 * (groups > 0), rate, nested_share)
    assert plain.sum() == balanced.sum() == max(1, round(rate * len(rows)))
    assert scores[plain].min() >= scores[~plain].max(initial=-np.inf)
    for group in set(groups):
        kept, dropped = scores[balanced & (groups == group)], scores[~balanced & (groups == group)]
        assert kept.min(initial=np.inf) >= dropped.max(initial=-np.inf)


@pytest.mark.parametrize("wanted", [0.3, 0.45])
def test_balance_keeps_the_nesting_that_the_plain_cut_loses(wanted):
    is_nested = np.arange(1000) < 300
    scores = np.random.default_rng(0).normal(-3, 0.5, 1000) - is_nested  # nested sentences read less fluently
    kept = keep_balanced(scores, is_nested.astype(int), np.full(1000, 2), 2 * is_nested, 0.5, wanted)
    assert is_nested[keep_best(scores, 0.5)].mean() < 0.1
    assert wanted <= is_nested[kept].mean() < wanted + 0.04


def test_nesting_out_of_reach_keeps_every_nested_row():
    is_nested = np.arange(100) < 5
    kept = keep_balanced(np.arange(100.0), is_nested.astype(int), np.full(100, 2), 2 * is_nested, 0.5, 0.9)
    assert kept[is_nested].all()


def test_no_rows_select_nothing():
    none = np.array([])
    assert len(duplicates(none, none)) == len(keep_best(none, 0.7)) == 0
    assert len(keep_balanced(none, none, none, none, 0.7, 0.5)) == 0


def test_the_least_fluent_are_found_within_each_group():
    pll, groups = np.array([-1, -2, -3, -4, -9, -8, -7, -6.0]), np.repeat([0, 1], 4)
    assert np.flatnonzero(least_fluent(pll, groups, 0.25)).tolist() == [3, 4]
    assert not least_fluent(pll[:0], groups[:0], 0.25).size


def test_an_answered_sentence_keeps_only_a_row_with_all_its_answers():
    keys, is_answered = np.array([1, 1, 2, 2, 3]), np.array([True, False, True, True, False])
    assert may_contradict(keys, is_answered, np.array([1, 2, 2])).tolist() == [False, True, True, True, False]
