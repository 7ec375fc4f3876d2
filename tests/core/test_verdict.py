import numpy as np
import pytest

from cnl_ray.core.verdict import Margins, compare, margins, seeds_to_settle, units_of


def arm(rng, recalls, sentences=100):
    """Counts for each seed's recall: three entities a sentence, and as many predicted."""
    correct = rng.binomial(3, np.array(recalls)[:, None], (len(recalls), sentences))
    return np.stack([correct, np.full_like(correct, 3), np.full_like(correct, 3)], axis=-1)


def test_identical_arms_do_not_differ():
    counts = arm(np.random.default_rng(0), [0.5, 0.6, 0.7])
    difference, (low, high), verdict = compare(counts, counts)
    assert (difference, low, verdict) == (0, -high, "no clear effect")
    assert compare(counts[:1], counts[:1], np.arange(100) // 10) == (0, (0, 0), "no clear effect")


@pytest.mark.parametrize("seeds", [1, 2, 3])
def test_clear_help_and_clear_harm_need_three_seeds(seeds):
    rng = np.random.default_rng(0)
    better, worse = arm(rng, [0.8] * seeds), arm(rng, [0.6] * seeds)
    helped, harmed = compare(better, worse), compare(worse, better)
    assert (helped.verdict, harmed.verdict) == (("helps", "hurts") if seeds == 3 else ("no clear effect",) * 2)
    assert helped.difference == pytest.approx(100 * (better - worse)[..., 0].mean() / 3)
    assert helped.interval[0] < helped.difference == -harmed.difference < helped.interval[1]


def test_one_lucky_seed_is_no_help():
    rng = np.random.default_rng(0)
    comparison = compare(arm(rng, [0.9, 0.58, 0.58], 1000), arm(rng, [0.6] * 3, 1000))
    assert comparison.difference > 5
    assert comparison.verdict == "no clear effect"


def trial(rng, sentences, length, gain=0, by_seed=0.7, baseline_seeds=3):
    """Two arms whose gap varies by 2 points between documents, on entities that are hard for both alike."""
    documents = (np.arange(sentences) + rng.integers(length) * (sentences > 100)) // length
    ease = 17 + rng.normal(0, 14, (sentences, 1)) + rng.normal(0, 25, (sentences, 3))  # in about points of F1

    def counts(lead, seeds):
        own = lead + rng.normal(0, 2 / 2**0.5, documents.max() + 1)[documents, None] + rng.normal(0, 5, ease.shape)
        luck = rng.normal(0, by_seed * (seeds > 1), (seeds, 1, 1)) + rng.normal(0, 9, (seeds, *ease.shape))
        correct = (ease + own + luck > 0).sum(axis=-1)
        return np.stack([correct, np.full_like(correct, 3), np.full_like(correct, 3)], axis=-1)

    return counts(gain, 3), counts(0, baseline_seeds), documents


def shares(verdicts, repetitions, *arguments, **options):
    """Of trials that end in one of these verdicts: with ids, and without."""
    rng, found = np.random.default_rng(0), []
    for _ in range(repetitions):
        one, other, documents = trial(rng, *arguments, **options)
        found.append([compare(one, other, units).verdict in verdicts for units in (documents, None)])
    return np.mean(found, axis=0)


@pytest.mark.parametrize("sentences", [100, 1000])
@pytest.mark.parametrize(
    ("length", "options"), [(9, {}), (40, {}), (100, {}), (9, {"by_seed": 2}), (40, {"baseline_seeds": 1})]
)
def test_equal_arms_get_a_verdict_in_under_five_percent_of_trials(sentences, length, options):
    assert shares({"helps", "hurts"}, 400, sentences, length, **options).max() < 0.05


def test_a_gain_of_four_points_is_mostly_found():
    assert shares({"helps"}, 100, 1000, 40, gain=4).min() > 0.75


def test_a_gain_in_two_documents_of_ten_is_no_help():
    worse = arm(np.random.default_rng(0), [0.3] * 3, 1000)
    better = worse.copy()
    better[:, :200, 0] = 3
    better[:, 200:300, 0] = 0
    units = units_of([f"book {number // 100}" for number in range(1000)])
    assert compare(better, worse).verdict == compare(better, worse, units).verdict == "no clear effect"
    assert compare(better, worse, np.arange(1000)).verdict == "helps"  # were each sentence a document


def test_ids_are_used_where_every_sentence_has_one():
    assert units_of([None] * 9) is units_of(["a", None, "b", "c", "d", "e"]) is units_of([]) is None
    assert units_of(["b", "a", "b", "c"]).tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize("documents", [1, 2, 3, 4])
def test_many_sentences_do_not_make_up_for_few_documents(documents):
    one, other, _ = trial(np.random.default_rng(0), 5000, 5000, by_seed=0)
    low, high = compare(one, other, np.arange(5000) % documents).interval
    assert (high - low) / 2 > 1.96 * 2 / documents**0.5


@pytest.mark.parametrize("sentences", [1, 2, 4])
def test_a_handful_of_sentences_gives_an_interval(sentences):
    rng = np.random.default_rng(0)
    difference, (low, high), _ = compare(arm(rng, [0.6] * 3, sentences), arm(rng, [0.6] * 3, sentences))
    assert -np.inf < low < difference < high < np.inf


def test_one_model_is_a_baseline_for_every_seed():
    rng = np.random.default_rng(0)
    seeds, model = arm(rng, [0.8] * 3), arm(rng, [0.6])
    once, repeated = compare(seeds, model), compare(seeds, np.repeat(model, 3, 0))
    assert once.interval == pytest.approx(repeated.interval)
    assert once.verdict == repeated.verdict == "helps"


def test_the_margins_tell_seeds_from_test_and_say_how_many_seeds_would_do():
    rng, units = np.random.default_rng(0), np.arange(5000) // 50
    steady, lucky, base = (arm(rng, recalls, 5000) for recalls in ([0.6] * 3, [0.66, 0.64, 0.615], [0.6] * 3))
    assert margins(np.repeat(steady[:1], 3, 0), base[:1], units).seeds == pytest.approx(0, abs=1e-9)
    found, (gain, (_, high), verdict) = margins(lucky, base, units), compare(lucky, base, units)
    assert found.seeds > found.test and gain + np.hypot(*found) == pytest.approx(high)
    assert verdict == "no clear effect" and 3 < seeds_to_settle(gain, found, 3) <= 10
    assert compare(np.tile(lucky, (3, 1, 1)), np.tile(base, (3, 1, 1)), units).verdict == "helps"
    assert seeds_to_settle(1.0, Margins(0.5, 1.2), 3) is seeds_to_settle(-2.0, Margins(3, 0.1), 3) is None
