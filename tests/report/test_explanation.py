"""The verdict says why, and what to do, on the page and in print alike."""

import pytest

from cnl_ray.cli.augment import _summary
from cnl_ray.cli.evaluate import _verdict
from cnl_ray.report.next_step import next_steps
from tests.report.rows import RUN, build_report, evaluation
from tests.report.test_page import ANN, text_of


def report_of(low, high, verdict="no clear effect", margins=None, **fields):
    result = evaluation(["PER"], verdict, **fields)
    result["comparisons"][0] |= {"difference": (low + high) / 2, "interval": [low, high]}
    if margins:
        result["comparisons"][0]["margins"] = dict(zip(("seeds", "test"), margins, strict=True))
    return build_report(RUN | {"has_test": True}, [ANN], [], [ANN]) | {"evaluation": result}


def both(report):
    return text_of(report), " ".join(" ".join(_verdict(report)).split())


@pytest.mark.parametrize(
    ("report", "why", "command"),
    [
        (report_of(0.4, 3.4, seeds=[0]), "this evaluation has 1. The interval lies above zero", "--seeds 3"),
        (report_of(-0.5, 4.3, margins=(2.2, 1.0)), "more seeds would narrow it", "evaluate runs/example --seeds 5"),
        (report_of(-0.5, 3.5, margins=(0.6, 1.9)), "a doc_id on every test sentence", "review"),
        (report_of(-0.5, 3.5, margins=(0.6, 1.9), test_documents=10), "more test documents than these 10", "review"),
        (report_of(-0.5, 3.5), "also allows a gain of 3.5 points", "review"),
        (report_of(-0.4, 0.6, margins=(0.4, 0.3)), "any gain is under a point", "review"),
        (report_of(0.4, 3.4, "helps"), "gets better with silver", "cnl-ray train runs/example --out MODEL"),
        (report_of(-3.4, -0.4, "hurts"), "do not train on this silver", "review"),
    ],
)
def test_each_verdict_has_its_reason_and_its_next_step(report, why, command):
    first = next_steps(report)[0].command
    assert command in first
    assert all(why in text and first in text for text in both(report))
    assert _verdict(report)[-1] == f"Verdict on the silver data: {report['evaluation']['verdict']}"


def test_a_model_behind_the_vote_is_not_called_harm():
    report = report_of(0.4, 3.4, "helps")
    pair = {"arm": "silver", "baseline": "vote", "difference": -3.0, "interval": [-4.0, -2.0], "verdict": "hurts"}
    report["evaluation"]["comparisons"].append(pair)
    report["run"]["models"] = {"tagger": "org/large", "voter": "org/large"}
    for text in both(report):
        assert "behind" in text and "hurts" not in text
        assert "One org/encoder against the job's vote of several models (org/large)." in text


@pytest.mark.parametrize(
    ("scores", "line"),
    [
        ({"tagger": 70.04, "voters": 71.0, "vote": 72.5}, "72.5 for the vote, 70.0 for the tagger"),
        ({"tagger": 70.04}, "70.0 for the tagger"),
    ],
)
def test_the_job_s_last_lines_give_the_dev_f1(scores, line):
    about = RUN | {"recogniser": {"name": "vote", "folder": "models", "dev_f1": scores}}
    assert _summary(build_report(about, [ANN], [], [ANN]))[-2] == f"Dev F1:      {line}"
