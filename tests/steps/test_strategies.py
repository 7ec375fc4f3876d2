"""The recipe of `cpu`, with unlabelled text, names and new mentions switched on too."""

import json
import shutil
import subprocess
import sys
from collections import Counter

import pandas
import pytest
import ray

import cnl_ray
from cnl_ray import Sentence, formats
from cnl_ray.cli import main
from cnl_ray.commands import predict
from cnl_ray.core import metrics
from cnl_ray.core.filters import text_key
from cnl_ray.outputs.report import save_report
from cnl_ray.run import shards
from cnl_ray.run.folder import RunFolder
from cnl_ray.steps.fine_tuning import sample_rows
from tests.runs import contents, copy_run, manifest, opened, rows, steps_run
from tests.tiny import EXAMPLE, as_arguments, example, tiny_recipe, tiny_settings

NAME = ("Quillon", "Vexmoor")
STRATEGIES = {"unlabelled", "continuation", "mention", "template", "fusion", "mention_template"}


def text_lines():
    """Gold's words in new sentences, which a tiny tagger can label; then what must not reach silver."""
    new = [" ".join((*sentence.tokens, "then")) for sentence in example("train")]
    held_out = [" ".join(sentence.tokens) for split in ("dev", "test") for sentence in example(split)]
    near = [" ".join((*sentence.tokens, "then")) for sentence in example("test")]
    return [*new, *held_out, *near, "word " * 200 + "."]


@pytest.fixture(scope="module")
def settings(finished, models, writer_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("input")
    (folder / "text.txt").write_text("\n".join(text_lines()))
    (folder / "names.tsv").write_text("".join(f"PER\t{' '.join(NAME)} {letter}\n" for letter in "ABCDEFGHIJKLMNOP"))
    return tiny_settings(
        models,
        **tiny_recipe(models, writer_model),
        data__unlabelled=str(folder / "text.txt"),
        data__names=str(folder / "names.tsv"),
        training__precision="auto",
        generator__model=str(finished / "models" / "generator"),
        generator__trained=True,
        generation__new_mentions=1,
        check__mode="relabel",
    )


@pytest.fixture(scope="module")
def recipe(settings, tmp_path_factory):
    out = tmp_path_factory.mktemp("recipe") / "run"
    cnl_ray.augment(out=out, settings=settings)
    return out


def of(run, folder, strategy):
    return [row for row in rows(run / folder) if row["strategy"] == strategy]


def test_every_strategy_gives_silver_and_no_row_vanishes(recipe):
    candidates = rows(recipe / "candidates")
    assert len({row["id"] for row in candidates}) == len(candidates)
    assert [row["id"] for row in rows(recipe / "silver")] == [row["id"] for row in candidates if not row["reason"]]
    assert set(pandas.read_parquet(recipe / "silver")["strategy"]) == STRATEGIES
    assert len(of(recipe, "candidates", "unlabelled")) == len(text_lines())
    report = json.loads((recipe / "report.json").read_text())
    assert report["funnel"]["candidates"] == len(candidates)
    assert {"too_long", "uncertain_labels", "low_fluency", "low_value"} <= report["funnel"]["rejected"].keys()
    assert all(row["entities"] and not Sentence.from_row(row).crosses for row in rows(recipe / "silver"))
    for row in rows(recipe / "silver"):
        assert row["pll"] is None if row["strategy"] == "unlabelled" else row["pll"] < 0


def test_the_tagger_and_the_voter_train_side_by_side(recipe):
    if ray.cluster_resources()["CPU"] < 2:
        pytest.skip("needs two CPUs")
    ends = {name: (recipe / f"manifests/{name}.json").stat().st_mtime for name in ("tagger", "voters")}
    assert ends["voters"] - manifest(recipe, "voters")["seconds"] < ends["tagger"]


def test_unlabelled_text_gets_its_true_labels_mostly(recipe):
    truth = {(*sentence.tokens, "then"): sentence for sentence in example("train")}
    labelled = list(map(Sentence.from_row, of(recipe, "silver", "unlabelled")))
    assert metrics.score([truth[sentence.tokens] for sentence in labelled], labelled)["micro_f1"] > 70
    assert any(sentence.nestings() for sentence in labelled)


def test_near_copies_of_test_are_rejected_and_counted(recipe):
    near = {(*sentence.tokens, "then") for sentence in example("test")}
    assert near.isdisjoint(
        tuple(row["tokens"]) for folder in ("silver", "work/harvest") for row in rows(recipe / folder)
    )
    assert json.loads((recipe / "report.json").read_text())["funnel"]["rejected"]["near_copy"] > 0


def test_selection_and_the_report_come_out_alike_from_many_tasks(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "_BUNDLE_BYTES", 20_000)
    run = copy_run(recipe, tmp_path)
    _, steps, space = opened(run)
    for name in ("candidates", "silver"):
        shutil.rmtree(run / name)
        steps[name].started(space)()
        assert contents(run / name) == contents(recipe / name)
    whole = json.loads((recipe / "report.json").read_text())
    merged = save_report(RunFolder(space.root), whole["run"])
    assert all(merged[key] == whole[key] for key in ("funnel", "pass_rates", "fluency"))
    assert {
        key: pytest.approx(value) if key.startswith("new_") else value for key, value in merged["silver"].items()
    } == whole["silver"]
    assert len(merged["examples"]) == len(whole["examples"])


def test_the_vote_predicts_straight_after_the_job_and_from_a_copy_without_ray(recipe, tmp_path):
    scores = json.loads((recipe / "report.json").read_text())["run"]["recogniser"]["dev_f1"]
    predicted = list(cnl_ray.predict(recipe, example("dev"), probabilities=True))
    assert metrics.score(example("dev"), predicted)["micro_f1"] == pytest.approx(scores["vote"], abs=2)
    assert all(0.4 <= each.probabilities[entity] <= 1 for each in predicted for entity in each.entities)
    folder = shutil.copytree(recipe / "models", tmp_path / "elsewhere")
    assert "| `PER` |" in (folder / "README.md").read_text()
    code = "import sys; sys.modules['ray'] = None; import cnl_ray; print(*cnl_ray.predict(sys.argv[1], [sys.argv[2:]]))"
    printed = subprocess.check_output([sys.executable, "-c", code, folder, *predicted[0].tokens], text=True)
    assert f"entities={predicted[0].entities}" in printed


def test_the_vote_reaches_the_end_of_any_sentence(recipe):
    tokens = [*["Zxqvwkj" * 200], *example("train")[0].tokens * 60]
    long, empty = cnl_ray.predict(recipe, [tokens, []])
    assert long.entities[-1].end > len(tokens) - 20
    assert not empty.entities


def test_a_large_input_goes_through_ray_and_gets_the_same_labels(recipe, monkeypatch, capsys):
    monkeypatch.setattr(predict, "_CHUNK", 16)
    arguments = ["predict", str(recipe), str(EXAMPLE / "test.jsonl"), "--probabilities"]
    assert main(arguments) == 0
    alone = capsys.readouterr()
    monkeypatch.setattr(predict, "_LARGE", 32)
    assert main(arguments) == 0
    shared = capsys.readouterr()
    assert "Labelling on" in shared.err and "Labelling on" not in alone.err
    assert shared.out == alone.out
    assert '"probability": ' in shared.out


def test_suggestions_are_new_text_with_labels_to_start_from(recipe, finished, tmp_path, capsys):
    options = ["--count", "7", "--out", str(tmp_path / "next.json"), "--to", "label-studio"]
    assert main(["suggest", str(recipe), *options]) == 0
    with pytest.raises(cnl_ray.InputError, match="holds no sentences"):  # nobody has read them
        list(formats.read(str(tmp_path / "next.json")))
    (tmp_path / "done.json").write_text((tmp_path / "next.json").read_text().replace('"predictions"', '"annotations"'))
    chosen = list(formats.read(str(tmp_path / "done.json")))
    assert len({each.tokens for each in chosen}) == 7
    assert {each.tokens for each in chosen} <= {(*each.tokens, "then") for each in example("train")}
    assert any(each.entities for each in chosen)
    assert main(["suggest", str(finished), *options]) == 2
    assert "--unlabelled" in capsys.readouterr().err


def test_nothing_is_borrowed_from_dev_or_test(recipe):
    held_out = {text_key(sentence.tokens) for split in ("dev", "test") for sentence in example(split)}
    assert any(row["reason"] == "copy_of_corpus" for row in of(recipe, "candidates", "unlabelled"))
    assert held_out.isdisjoint(
        text_key(row["tokens"]) for folder in ("silver", "work/harvest") for row in rows(recipe / folder)
    )


def test_harvested_sentences_are_sources_partners_and_the_generators_training(recipe):
    harvested = {row["id"] for row in rows(recipe / "work" / "harvest")}
    assert len(harvested) == 30
    for strategy, role in (("mention", "source_id"), ("template", "source_id"), ("fusion", "partner_id")):
        assert harvested & {row[role] for row in of(recipe, "candidates", strategy)}
    _, steps, space = opened(recipe, generator__trained=False)
    training = steps["generator"].started(space)
    assert harvested <= {row["id"] for row in sample_rows(training, 0, "generator", "train", 999)}


@pytest.mark.parametrize("strategy", ["mention", "mention_template"])
def test_the_users_names_become_mentions_of_their_type(recipe, strategy):
    written = [Sentence.from_row(row) for row in of(recipe, "candidates", strategy) if row["tokens"]]
    named = [(s, start) for s in written for start, token in enumerate(s.tokens) if token == NAME[0]]
    assert named
    assert all((start, start + 3, "PER") in sentence.entities for sentence, start in named)


def test_sources_with_rare_types_get_more_samples(recipe):
    types = Counter(entity.type for sentence in example("train") for entity in sentence.entities)
    samples = Counter(row["source_id"] for row in of(recipe, "candidates", "continuation"))
    by_rarest = {
        min(types[e["type"]] for e in row["entities"]): samples[row["id"]]
        for row in rows(recipe / "gold")
        if row["id"] in samples
    }
    assert by_rarest[min(by_rarest)] > by_rarest[max(by_rarest)] >= 2


def test_switching_strategies_off_and_asking_for_a_count_repeat_only_the_selection(recipe, settings, tmp_path):
    run = copy_run(recipe, tmp_path)
    report = cnl_ray.augment(
        out=run, settings=settings | {"mentions.samples": 0, "harvest.as_silver": False, "selection.count": 25}
    )
    assert steps_run(report) == ["candidates", "silver"]
    assert len(rows(run / "silver")) == 25
    assert {row["strategy"] for row in rows(run / "candidates")} == STRATEGIES - {"mention", "unlabelled"}


def test_a_large_count_raises_the_samples_and_names_need_a_strategy(settings, models, tmp_path, capsys):
    arguments = [*as_arguments(tiny_settings(models)), "--names", settings["data.names"], "--count", "1000"]
    assert main(["augment", "--dry-run", "--out", str(tmp_path / "run"), *arguments]) == 0
    printed = capsys.readouterr().out
    assert f"at least {80 * (6 + 2) * 4:,} candidates" in printed
    assert "replace-score" in printed


def test_the_tagger_labels_text_by_itself(recipe):
    gold = example("train")[:20]
    predicted = cnl_ray.predict(recipe / "models" / "tagger", [sentence.tokens for sentence in gold])
    assert sum(guess.entities == true.entities for guess, true in zip(predicted, gold, strict=True)) > 10
