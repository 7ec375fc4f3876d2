"""What the page says, read from its HTML."""

import html
import json
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnl_ray.report import charts, formatting, render_page
from cnl_ray.report.cautions import cautions
from cnl_ray.report.spans import draw_sentence, draw_template
from tests.report.rows import (
    HOSTILE,
    RUN,
    build_report,
    candidate,
    evaluation,
    example_gold,
    hostile_report,
    made_up_report,
    many_types_gold,
    sentence,
)

EMBASSY = sentence("The Chinese embassy closed", (0, 3, "FAC"), (1, 2, "GPE"))
ANN = sentence("Ann left", (0, 1, "PER"))


def text_of(report):
    body = render_page(json.loads(json.dumps(report))).split("<body>")[1].split("<script>")[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def brackets(drawn):
    return re.sub(r"<span[^>]*>", "[", drawn).replace("</b></span>", "]").replace("<b>", "|")


def test_an_unevaluated_run_claims_nothing():
    text = text_of(build_report(RUN, [ANN], [candidate(0, ANN)], [ANN]))
    assert "Nothing is yet known about whether this data helps" in text
    assert "cnl-ray evaluate runs/example --test TEST_FILE" in text
    assert "generate 500 2.5 3 min 20 s" in text


@pytest.mark.parametrize(
    ("verdict", "heading", "figures", "by_type"),
    [
        ("helps", "data helps", "+1.40 (+0.40 to +2.40)", "PER 20 +1.4 59.0 60.4 59.5"),
        ("no clear effect", "has no clear effect", "+0.50 (−0.50 to +1.50)", "PER 20 +0.5 59.0 59.5 59.5"),
        ("hurts", "data hurts", "−2.10 (−3.10 to −1.10)", "PER 20 −2.1 59.0 56.9 59.5"),
    ],
)
def test_the_verdict_comes_with_its_interval(verdict, heading, figures, by_type):
    text = text_of(build_report(RUN, [ANN], [], []) | {"evaluation": evaluation(["PER"], verdict)})
    assert heading in text and figures in text and by_type in text
    assert "Nothing is yet known" not in text


def test_an_evaluation_may_lack_a_search_an_arm_and_a_type():
    scores = evaluation(["PER"], keep_rate_search=None)
    del scores["arms"]["mention_replacement"], scores["arms"]["gold"]["types"]["PER"], scores["comparisons"][1]
    text = text_of(build_report(RUN, [ANN], [], []) | {"evaluation": scores})
    assert "PER 20 – – 60.4" in text
    assert "Keep rate, scored on dev" not in text


@pytest.mark.parametrize("rows", [[], [candidate(0, reason="error", sources=None, template=None, detail="boom")]])
def test_a_run_without_silver(rows):
    text = text_of(build_report(RUN | {"steps": [], "training": {}}, [EMBASSY], rows, []))
    assert "This run has no silver sentences." in text
    assert not re.search(r"\b(None|nan)\b", text)


def test_silver_may_have_sentences_without_entities():
    bare = sentence("It rained")
    rows = [candidate(0, ANN), candidate(1, strategy="unlabelled", tokens=bare["tokens"], entities=[], doubt=0.1)]
    rows += [rows[1] | {"id": "c2", "reason": "low_value"}, rows[1] | {"id": "c3", "reason": "too_long", "doubt": None}]
    report = build_report(RUN, [ANN], rows, [ANN, bare])
    assert report["pass_rates"]["depth"]["0"] == {"candidates": 2, "kept": 1, "rejected": {"low_value": 1}}
    assert "Sentences without entities 0 (0%) 1 (50%)" in text_of(report) and "Result It rained" in text_of(report)
    assert list(cautions(report)) == []
    only = text_of(build_report(RUN, [EMBASSY], rows[1:], [bare]))
    assert "No silver sentence has an entity." in only and "Mentions 2 0 –" in only
    assert not re.search(r"\b(None|nan)\b", only)


def test_an_unknown_reason_shows():
    text = text_of(build_report(RUN, [ANN], [candidate(0, ANN, reason="off_topic")], []))
    assert "off_topic Rejected by another filter. −1 100%" in text


@pytest.mark.parametrize(
    ("kept", "dropped", "says"),
    [
        ([-1.0, -3.0], [-2.0], "overlap from −3.00 (the lowest kept) to −2.00 (the highest dropped)"),
        ([-1.0], [-2.0], "The cut lies between −2.00 (the highest dropped) and −1.00"),
        ([-1.0], [], "No candidate was dropped for its fluency"),
        ([], [-1.0], "No scored candidate was kept"),
    ],
)
def test_the_cut_is_described_as_it_fell(kept, dropped, says):
    rows = [candidate(pll, ANN, pll=pll, reason=None if pll in kept else "low_fluency") for pll in kept + dropped]
    assert says in text_of(build_report(RUN, [ANN], rows, []))


def test_estimates_are_marked():
    report = build_report(RUN, [EMBASSY], [], [ANN])
    assert "≈" not in text_of(report)
    report["gold"]["estimated"], report["silver"]["estimated"] = ["distinct_word_pairs"], ["new_word_pairs"]
    assert "Word pairs ≈3 1 ≈100%" in text_of(report)


def test_a_sound_run_has_no_cautions():
    report = build_report(RUN, [EMBASSY], [candidate(0, EMBASSY)], [EMBASSY])
    assert list(cautions(report | {"evaluation": evaluation(["FAC"], silver_sentences=1)})) == []


def test_cautions():
    report = build_report(RUN | {"skipped_records": 3}, [EMBASSY, ANN], [candidate(0, reason="error")], [ANN])
    report["evaluation"] = evaluation(["PER"], test_in_train=4, silver_left_out=2, seeds=[0], silver_sentences=9)
    expected = [
        "kept 0 and they hold 1",
        "0% of entities are nested, against 67%",
        "silver lacks: FAC, GPE.",
        "lost to an error: 1",
        "skipped as invalid: 3",
        "4 test sentences that stand in train, and 2 silver sentences",
        "needs 3 seeds, and the evaluation used 1",
        "9 sentences against 1",
    ]
    for part, caution in zip(expected, cautions(report), strict=True):
        assert part in caution


def test_markup_in_the_data_is_text():
    page = render_page(hostile_report())
    assert page.count("<script") == page.count("</title>") == page.count("</style>") == 1
    assert "<img" not in page
    assert HOSTILE in text_of(hostile_report())


@pytest.mark.parametrize("gold", [example_gold(), many_types_gold(100), many_types_gold(1000)])
def test_the_page_stays_small(gold):
    assert len(render_page(made_up_report(gold, candidates=1500)).encode()) < 700_000


def test_nested_spans_and_keywords():
    drawn = draw_sentence(EMBASSY | {"keywords": [3]}, {})
    assert brackets(drawn) == "[The [Chinese|GPE] embassy|FAC] <u>closed</u>"


def test_a_crossing_span_is_drawn_in_parts():
    drawn = draw_sentence(sentence("a b c d", (0, 2, "X"), (1, 3, "Y")), {})
    assert brackets(drawn) == "[a [b|Y →]|X] [c|Y] d"


@given(st.sets(st.tuples(st.integers(0, 6), st.integers(1, 7), st.sampled_from("XY")).filter(lambda e: e[0] < e[1])))
def test_each_word_lies_in_the_boxes_of_its_entities(entities):
    def covered(element, types):
        for text in [element.text, *(child.tail for child in element)]:
            yield from ((int(word), sorted(types)) for word in (text or "").split())
        for box in element.findall("span"):
            yield from covered(box, [*types, box.find("b").text[0]])

    root = ElementTree.fromstring(f"<p>{draw_sentence(sentence('0 1 2 3 4 5 6', *entities), {})}</p>")
    expected = {at: sorted(name for start, end, name in entities if start <= at < end) for at in range(7)}
    assert dict(covered(root, [])) == expected


def test_a_template_is_drawn_without_its_tags():
    text = r"<mask> a\<b <B-FAC> the <B-FAC> <I-FAC+B-GPE> Chinese <I-FAC+B-GPE>"
    assert brackets(draw_template(text, {})) == '<i class="gap">…</i> <u>a&lt;b</u> [the [Chinese|GPE]|FAC]'
    assert draw_template("<B-FAC> the", {}) == "<code>&lt;B-FAC&gt; the</code>"


def test_heat_maps_share_types_and_shade_by_share():
    heat = charts.heat_maps({"A": {"A": 1, "B": 24}}, {"A": {"A": 10, "B": 240}}, {})
    assert heat["types"] == ["A", "B"]
    assert [grid[0] for grid in heat["grids"]] == [[(1, 2), (24, 5)], [(10, 2), (240, 5)], [(0, 0), (0, 0)]]


def test_numbers_round_without_misleading():
    assert [formatting.percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
    assert [formatting.duration(time) for time in (59.99, 119.7, 7170)] == ["1 min 0 s", "2 min 0 s", "2 h 0 min"]
    assert [formatting.compact(count) for count in (9999, 10_400, 999_600, 12_000_000)] == [
        "9999",
        "10k",
        "1.0M",
        "12M",
    ]


@pytest.mark.parametrize(
    ("scores", "about", "command"),
    [
        (None, {}, "cnl-ray evaluate 'my run' --test TEST_FILE"),
        (
            evaluation(["PER"], seeds=[0], settings={"evaluation.steps": 400}),
            {"has_test": True},
            "cnl-ray evaluate 'my run' --set evaluation.steps=400 --seeds 3",
        ),
        (evaluation(["PER"]), {}, "cnl-ray train 'my run' --out MODEL"),
        (evaluation(["PER"]), {}, "cnl-ray predict 'my run' TEXT_FILE"),
        (evaluation(["PER"], "hurts"), {}, "cnl-ray review 'my run'"),
        (evaluation(["PER"], "hurts"), {}, "cnl-ray augment --config 'my run/config.toml' --related CORPUS"),
        (evaluation(["PER"], "hurts"), {}, "cnl-ray augment --config 'my run/config.toml' --unlabelled TEXT_FILE"),
        (
            evaluation(["PER"], "no clear effect"),
            {"has_text": True},
            "cnl-ray suggest 'my run' --count 100",
        ),
    ],
)
def test_the_page_opens_with_the_next_step_and_its_command(scores, about, command):
    text = text_of(build_report(RUN | about | {"out": "my run"}, [ANN], [], [ANN]) | {"evaluation": scores})
    assert text.index("Next: ") < text.index(command) < text.index("Silver sentences")
