"""The figures of `report.json`, against values worked out by hand."""

import json
import math
import tracemalloc

import pytest

from cnl_ray.report.reasons import REJECTED
from tests.report.rows import RUN, build_report, candidate, example_gold, made_up_report, many_types_gold, sentence

EMBASSY = sentence("The Chinese embassy closed", (0, 3, "FAC"), (1, 2, "GPE"))
ANN = sentence("Ann left", (0, 1, "PER"))
RAIN = sentence("It rained", left_out="no_entities")


def test_gold_counts():
    gold = build_report(RUN, [EMBASSY, ANN, RAIN], [], [])["gold"]
    assert gold == {
        "sentences": 3,
        "tokens": 8,
        "entities": 3,
        "nested_sentences": 1,
        "nested_entities": 2,
        "max_depth": 2,
        "types": {"FAC": 1, "GPE": 1, "PER": 1},
        "depths": {"0": 1, "1": 1, "2": 1},
        "label_matrix": {"FAC": {"GPE": 1}},
        "distinct_words": 8,
        "distinct_word_pairs": 5,
        "distinct_mentions": 3,
        "estimated": [],
        "left_out": {"no_entities": 1},
    }


def test_novelty_counts_occurrences_and_ignores_case():
    rows = [
        sentence("ANN left early", (0, 1, "PER"), strategy="template"),
        sentence("Bob left early", (0, 1, "PER"), strategy="fusion"),
        {"tokens": ["closed", "Ann"], "entities": []},  # neighbours in gold, but in two sentences
    ]
    report = build_report(RUN, [EMBASSY, ANN], [], rows)
    silver = report["silver"]
    assert silver["new_word_pairs"] == 4 / 5
    assert silver["new_words"] == 3 / 8
    assert silver["new_mentions"] == 1 / 2
    assert (silver["distinct_words"], silver["distinct_word_pairs"], silver["distinct_mentions"]) == (5, 4, 2)
    assert silver["strategies"] == {"fusion": 1, "template": 1, "unknown": 1}


def test_pair_variety_compares_samples_of_one_size():
    report = build_report(RUN, [EMBASSY, ANN], [], [ANN] * 50)
    assert report["pair_variety"] == {"sampled_pairs": 4, "gold": 1.0, "silver": 0.25}


def test_funnel_is_in_filter_order_with_unknown_reasons_last():
    reasons = ["low_fluency", "a_new_one", None, "loop", "error", "loop", None]
    funnel = build_report(RUN, [], [candidate(i, ANN, reason=r) for i, r in enumerate(reasons)], [])["funnel"]
    assert (funnel["candidates"], funnel["kept"]) == (7, 2)
    assert list(funnel["rejected"].items()) == [("error", 1), ("loop", 2), ("low_fluency", 1), ("a_new_one", 1)]


def test_pass_rates_follow_the_sources():
    rows = [
        candidate(0, ANN),
        candidate(1, ANN, ANN),
        candidate(2, ANN, EMBASSY, reason="malformed", tokens=None, entities=None),
        candidate(3, reason="error", sources=None),
    ]
    rates = build_report(RUN, [], rows, [])["pass_rates"]
    lost = {"candidates": 1, "kept": 0, "rejected": {"malformed": 1}}
    assert rates["depth"] == {"1": {"candidates": 2, "kept": 2, "rejected": {}}, "2": lost}
    assert rates["type"] == {
        "PER": {"candidates": 3, "kept": 2, "rejected": {"malformed": 1}},
        "FAC": lost,
        "GPE": lost,
    }
    assert rates["strategy"]["template"] == {"candidates": 2, "kept": 1, "rejected": {"error": 1}}


def fluency(*scored):
    rows = [candidate(i, ANN, pll=pll, reason=reason) for i, (pll, reason) in enumerate(scored)]
    return build_report(RUN, [], rows, [])["fluency"]


def test_fluency_bins_kept_and_dropped_apart():
    found = fluency((-1.1, None), (-1.095, None), (-1.125, None), (-1.115, "low_fluency"), (-9.0, "duplicate"))
    assert found == {
        "start": -1.13,
        "bin_width": 0.01,
        "kept": [1, 0, 0, 2],
        "low_fluency": [0, 1, 0, 0],
        "lowest_kept": -1.125,
        "highest_dropped": -1.115,
    }


def test_fluency_bins_widen_for_an_outlier():
    found = fluency((-1e9, "low_fluency"), (-0.5, None))
    assert (found["start"], found["bin_width"], len(found["kept"])) == (-50, 2, 25)
    assert (found["low_fluency"][0], found["kept"][-1]) == (1, 1)


def test_nan_becomes_null():
    run = RUN | {"training": {"tagger": {"dev_scores": [math.nan, math.inf, 1.0]}}}
    report = json.loads(json.dumps(build_report(run, [], [candidate(0, ANN, pll=math.nan)], []), allow_nan=False))
    assert report["run"]["training"]["tagger"]["dev_scores"] == [None, None, 1.0]
    assert (report["fluency"], report["examples"][0]["pll"], report["evaluation"]) == (None, None, None)
    assert (report["format_version"], report["silver"]["new_word_pairs"]) == (1, 0)


def test_examples_show_every_rare_reason_strategy_and_type():
    rows = [candidate(i, ANN) for i in range(2000)]
    rows += [candidate(reason, ANN, reason=reason) for reason in REJECTED]
    rows += [candidate("fused", ANN, ANN), candidate("rare", EMBASSY)]
    ids = [example["id"] for example in build_report(RUN, [], iter(rows), [])["examples"]]
    assert {f"c{name}" for name in [*REJECTED, "fused", "rare"]} <= set(ids)
    assert len(ids) == len(set(ids)) <= 25 + len(REJECTED) + 2


def test_examples_show_each_of_a_hundred_types():
    report = made_up_report(many_types_gold(100), candidates=1000)
    sources = [source for example in report["examples"] for source in example["sources"]]
    assert len({entity["type"] for source in sources for entity in source["entities"]}) == 100
    assert {example["reason"] for example in report["examples"]} == {None, *REJECTED}


def test_the_seed_decides_the_sample():
    first, again, other = (made_up_report(example_gold(), run=RUN | {"seed": seed}) for seed in (1, 1, 2))
    assert first == again
    assert first["examples"] != other["examples"]


def test_memory_does_not_grow_with_the_rows():
    def peak(rows):
        tracemalloc.start()
        try:
            candidates = (candidate(i, EMBASSY, pll=-(i % 500) / 100) for i in range(rows))
            build_report(RUN, (dict(ANN) for _ in range(rows)), candidates, (dict(ANN) for _ in range(rows)))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small = peak(2500)
    assert peak(7500) < 1.2 * small


def test_a_large_vocabulary_is_estimated_and_says_so():
    def corpus(first, last):
        return ({"tokens": [f"w{i}" for i in range(at, at + 100)], "entities": []} for at in range(first, last, 100))

    report = build_report(RUN, corpus(0, 260_000), [], corpus(250_000, 290_000))
    assert report["gold"]["estimated"] == ["distinct_words", "distinct_word_pairs"]
    assert report["silver"]["estimated"] == ["new_words", "new_word_pairs"]
    assert report["gold"]["distinct_words"] == pytest.approx(260_000, rel=0.01)
    assert report["silver"]["new_word_pairs"] == pytest.approx(0.75, abs=0.01)
