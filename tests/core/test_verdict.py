import numpy as np
import pytest

from cnl_ray.core.verdict import compare, units_of


def arm(rng, recalls, sentences=100):
    """Counts for each seed's recall: three entities a sentence, and as many predicted."""
    correct = rng.binomial(3, np.array(recalls)[:, None], (len(recalls), sentences))
    return np.stack([correct, np.full_like(correct, 3), np.full_like(correct, 3)], axis=-1)


def test_identical_arms_do_not_differ():
    counts = arm(np.random.default_rng(0), [0.5, 0.6, 0.7])
    assert compare(counts, counts) == (0, (0, 0), "no clear effect")


@pytest.mark.parametrize(("seeds", "gain"), [(1, "no clear effect"), (2, "no clear effect"), (3, "helps")])
def test_clear_harm_and_over_three_seeds_clear_help(seeds, gain):
    rng = np.random.default_rng(0)
    better, worse = arm(rng, [0.8] * seeds), arm(rng, [0.6] * seeds)
    helped, harmed = compare(better, worse), compare(worse, better)
    assert (helped.verdict, harmed.verdict) == (gain, "hurts")
    assert helped.difference == pytest.approx(100 * (better - worse)[..., 0].mean() / 3)
    assert helped.interval[0] < helped.difference == -harmed.difference < helped.interval[1]


def test_one_lucky_seed_is_no_help():
    rng = np.random.default_rng(0)
    comparison = compare(arm(rng, [0.9, 0.58, 0.58], 1000), arm(rng, [0.6] * 3, 1000))
    assert comparison.difference > 5
    assert comparison.verdict == "no clear effect"


def test_equal_arms_rarely_get_a_verdict():
    rng = np.random.default_rng(0)
    verdicts = [compare(*(arm(rng, rng.normal(0.65, 0.02, 3)) for _ in "ab")).verdict for _ in range(30)]
    assert verdicts.count("no clear effect") >= 28


def test_a_gain_in_two_documents_of_ten_is_no_help():
    worse = arm(np.random.default_rng(0), [0.3] * 3, 1000)
    better = worse.copy()
    better[:, :200, 0] = 3
    better[:, 200:300, 0] = 0
    units = units_of([f"book {number // 100}" for number in range(1000)])
    assert (compare(better, worse).verdict, compare(better, worse, units).verdict) == ("helps", "no clear effect")


def test_sentences_are_drawn_where_documents_are_too_few_or_unnamed():
    assert units_of([None] * 9) is units_of(["a", "b"] * 9) is None
    assert units_of(["a", None, "a", None, "b", "c"]).tolist() == [0, 1, 0, 2, 3, 4]


def test_one_model_is_a_baseline_for_every_seed():
    rng = np.random.default_rng(0)
    seeds, model = arm(rng, [0.8] * 3), arm(rng, [0.6])
    assert compare(seeds, model) == compare(seeds, np.repeat(model, 3, 0))
