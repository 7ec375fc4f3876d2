"""Answers and related corpora, from the questions to the silver data."""

import json

import pytest

import cnl_ray
from cnl_ray.config import resolve
from cnl_ray.recipe import recipe
from tests.runs import contents, rows, steps_run, steps_to_do
from tests.tiny import EXAMPLE

TRAIN = EXAMPLE / "train.jsonl"


def written(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def lines(name):
    return [json.loads(line) for line in (EXAMPLE / f"{name}.jsonl").read_text().splitlines()]


def answer(tokens, start, end, kind):
    return {"tokens": tokens, "start": start, "end": end, "type": kind}


@pytest.fixture
def related(tmp_path):
    own = {"tokens": ["Zebras", "graze", "near", "Xanadu"], "entities": [{"start": 0, "end": 1, "type": "animal"}]}
    return written(tmp_path / "related.jsonl", [own, lines("dev")[0], lines("test")[0]])


def test_answers_about_gold_dev_or_test_teach_nothing(run, tmp_path, caplog):
    held = [answer(lines(name)[0]["tokens"], 0, 1, None) for name in ("train", "dev", "test")]
    assert steps_to_do(out=run, answers=written(tmp_path / "answers.jsonl", held)) == []
    assert "3 answers are about sentences of train, dev or test" in caplog.text
    assert not (run / "answers").exists()


def test_answers_that_give_way_are_counted(run, tmp_path, caplog):
    caplog.set_level("INFO", "cnl_ray")
    first, other = answer(["Zebras", "graze"], 0, 1, None), answer(["Zebras", "graze"], 1, 2, None)
    old = written(tmp_path / "old.jsonl", [first, other])
    new = written(tmp_path / "new.jsonl", [first | {"type": lines("train")[0]["entities"][0]["type"]}, other])
    steps_to_do(out=run, answers=[old, new])
    assert [line for line in caplog.messages if "give way" in line] == [
        f"{old}: 1 of its answers give way to later ones, or to a person's."
    ]


def test_a_damaged_answer_is_named_and_changes_nothing(run, tmp_path):
    before, file = contents(run), written(tmp_path / "a.jsonl", [answer(["a"], 0, 1, None), answer(["a"], 0, 2, None)])
    with pytest.raises(cnl_ray.InputError, match=r"a\.jsonl:2: 0–2 is no span"):
        cnl_ray.augment(out=run, answers=file)
    assert contents(run) == before


def test_a_related_corpus_needs_entities(run, tmp_path):
    with pytest.raises(cnl_ray.InputError, match="has no entities"):
        cnl_ray.augment(TRAIN, out=run, related=written(tmp_path / "r.jsonl", [{"tokens": ["a"], "entities": []}]))


@pytest.mark.parametrize("preset", ["quick", "paper", "cpu", "gpu"])
def test_new_knowledge_is_learnt_even_where_no_strategy_reads_the_vote(preset):
    values = {"preset": preset, "data.related": ["a"], "answers.count": 1, "writer.samples": 0}
    steps = {step.name: step for step in recipe(resolve(values | {"harvest.as_silver": False}))}
    assert {"related-vote", "taught-vote"} <= steps.keys() and "answered-label" not in steps
    assert steps["after-related"].tagger.steps_for(100_000) == 4000
    assert steps["after-related"].tagger.head_learning_rate >= 1e-3
    assert not {"related", "answered"} & steps["generator"].ancestors.keys()


@pytest.mark.slow
def test_two_rounds_of_answers_after_a_related_corpus(run, related, tmp_path):
    types = sorted({entity["type"] for row in lines("train") for entity in row["entities"]})
    asked = cnl_ray.review(run, 12)
    assert not {tuple(each["tokens"]) for each in asked} & {tuple(s["tokens"]) for s in lines("dev") + lines("test")}
    given = [each | {"type": [*types, None][n % (len(types) + 1)]} for n, each in enumerate(asked)]
    text = tmp_path / "text.txt"
    text.write_text("".join(" ".join(["Then", *row["tokens"][::-1]]) + "\n" for row in lines("train")[:20]))
    short = {"related.steps": 5, "voter.steps": 5, "answers.steps": 10, "harvest.sentences": 0}
    file = written(tmp_path / "answers.jsonl", given)
    first = cnl_ray.augment(TRAIN, out=run, related=related, answers=file, unlabelled=text, settings=short)

    assert not {"tagger", "generator", "generate"} & set(steps_run(first))
    assert [row["tokens"][0] for row in rows(run / "work" / "related")] == ["Zebras"]
    assert not any("Zebras" in row["tokens"] for row in rows(run / "candidates"))
    assert first["run"]["recogniser"]["related"]["kept"] is False  # five steps are no match for the tagger

    file.unlink()
    (more,) = cnl_ray.review(run, 1)
    assert more["tokens"][0] == "Then"
    given.append(more | {"type": None})
    second = cnl_ray.augment(out=run, answers=written(tmp_path / "more.jsonl", given[-1:]))
    again = {"answered", "taught", "taught-vote", "answered-label", "answered-score", "text-relabel", "text-score"}
    assert set(steps_run(second)) == again | {"candidates", "silver"}
    assert [each["answers"] for each in second["run"]["recogniser"]["rounds"]] == [0, 12, 13]
    assert "What the answers brought" in (run / "report.html").read_text()
    silver = rows(run / "silver")
    assert any(row["strategy"] == "answered" for row in silver)
    for each, row in ((each, row) for each in given for row in silver if row["tokens"] == each["tokens"]):
        found = [e["type"] for e in row["entities"] if (e["start"], e["end"]) == (each["start"], each["end"])]
        assert found == [each["type"]] * bool(each["type"])
    assert json.loads((run / "models" / "vote.json").read_text())["members"] == [{"folder": "taught/0"}]
    assert len(list(cnl_ray.predict(run / "models", [["The", "mayor"]]))) == 1
    assert steps_to_do(out=run) == []
    seen = {"tokens": more["tokens"], "entities": [{"start": 0, "end": 1, "type": types[0]}]}
    nearly = seen | {"tokens": [*more["tokens"], "again"]}
    with pytest.raises(cnl_ray.InputError, match="nothing can be scored"):
        cnl_ray.evaluate(run, written(tmp_path / "test.jsonl", [seen, nearly]))
    cnl_ray.augment(out=run, settings={"selection.count": 2})
    assert [row["strategy"] for row in rows(run / "silver")] == ["answered"] * 2
