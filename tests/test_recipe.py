"""What follows from the recipe's declarations."""

import inspect
import shutil
import subprocess
import sys
from pathlib import Path
from typing import ClassVar

import pytest

import cnl_ray
import cnl_ray.recipe
from cnl_ray.config import PRESETS, resolve
from cnl_ray.core.eligibility import DEFAULT_JOB_DEPTH
from cnl_ray.core.seeding import fingerprint
from cnl_ray.core.sentence import Sentence
from cnl_ray.engine.graph import batches
from cnl_ray.recipe import recipe
from cnl_ray.steps.drafting import Sampling
from cnl_ray.steps.score import Score
from tests.runs import rows, steps_run, steps_to_do
from tests.tiny import tiny_settings

THE_PAPERS = {"keywords", "embed", "generator", "index", "retrieve", "fuse", "generate", "check", "score"}


def steps_of(preset, **changes):
    settings = resolve({"preset": preset} | {key.replace("__", "."): value for key, value in changes.items()})
    return {step.name: step for step in recipe(settings)}


def fingerprints(steps):
    hashes = {}
    for name, step in steps.items():
        hashes[name] = fingerprint(
            step.origin(hashes, dict.fromkeys(step.models, "a model"), dict.fromkeys(step.inputs, ""))
        )
    return hashes


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_runs_every_step_of_the_paper_and_scores_every_strategy(preset):
    steps = steps_of(preset, data__unlabelled="text.txt", mentions__samples=1, selection__score_text=True)
    assert ("text-score" in steps_of(preset, data__unlabelled="text.txt")) == (preset in ("quick", "paper"))
    assert steps.keys() >= THE_PAPERS
    assert all(last.name.endswith("score") for last in steps["candidates"].taken.values())


def test_maps_that_follow_each_other_and_independent_trainings_run_together():
    together = [[step.name for step in batch] for batch in batches(list(steps_of("cpu").values())) if len(batch) > 1]
    assert together == [
        ["tagger", "voters"],
        ["write-label", "write-score"],  # without the writer, whose model would lie beside theirs
        ["keywords", "embed"],
        ["retrieve", "fuse", "generate", "check", "score"],
    ]


def test_a_step_runs_only_where_silver_needs_it():
    assert "voters" not in steps_of("quick", voter__count=2)
    assert "voters" in steps_of("quick", voter__count=2, check__mode="relabel")
    only_mentions = steps_of("quick", generation__plain=0, generation__fused=0, mentions__samples=1)
    assert list(only_mentions) == ["gold", "test", "mentions", "replace", "replace-score", "candidates", "silver"]
    assert not steps_of("quick", generation__plain=0, generation__fused=0, generator__trained=True)


def test_a_step_has_its_own_options_and_the_models_of_the_trainings_that_it_reads():
    steps = steps_of("cpu")
    assert steps["score"].options == {"stride": 8, "int8": True}
    assert steps["write-label"].needed_models.keys() == {"tagger", "voter"}


@pytest.mark.parametrize(
    ("change", "repeated"),
    [
        ({"resources__actors": 3, "training__checkpoint_seconds": 5, "evaluation__seeds": 9}, set()),
        ({"selection__fluency_cut": 0.2}, {"candidates", "silver"}),
        ({"generation__top_k": 5}, {"generate", "check", "score", "candidates", "silver"}),
        ({"voter__steps": 9}, {"voters", "vote", "write-label", "write-score", "candidates", "silver"}),
    ],
)
def test_a_change_repeats_the_steps_that_depend_on_it(change, repeated):
    before, after = fingerprints(steps_of("cpu")), fingerprints(steps_of("cpu", **change))
    assert {name for name in before if before[name] != after[name]} == repeated


def test_a_steps_version_repeats_it_and_what_follows(run, monkeypatch):
    monkeypatch.setattr(Score, "version", 2)
    plan = cnl_ray.augment(out=run, dry_run=True)
    assert plan["replaced"] == {
        "score": "this release does it differently",
        "candidates": "it depends on score",
        "silver": "it depends on candidates",
    }


@pytest.mark.slow
def test_a_misspelt_option_fails_mypy(tmp_path):
    pytest.importorskip("mypy", reason="needs the extra `lint`")
    step = Path(shutil.copy(inspect.getfile(Score), tmp_path))
    step.write_text(step.read_text().replace("scorer.stride", "scorer.strid").replace("self.int8)", "self.int9)"))
    options = ["--follow-imports=silent", "--cache-dir", tmp_path]
    root = Path(cnl_ray.__file__).parents[1]
    found = subprocess.run([sys.executable, "-m", "mypy", *options, step], cwd=root, capture_output=True, text=True)
    assert '"ScorerSettings" has no attribute "strid"' in found.stdout
    assert '"Score" has no attribute "int9"' in found.stdout


def test_a_new_strategy_is_one_class_and_one_line(run, models, monkeypatch):
    class Echo(Sampling):
        strategy = "echo"
        models: ClassVar = {"voter": "encoder"}

        def __call__(self, sources):
            drafts = [(self.drafts(row, 1)[0], Sentence.from_row(row)) for row in sources]
            return [self.holding(draft, Sentence((*old.tokens, "again"), old.entities)) for draft, old in drafts]

    line = '    strategy("echo", add("echo", Echo, [gold]))\n'
    source = inspect.getsource(cnl_ray.recipe).replace("    candidates = add(", line + "    candidates = add(")
    exec(source, edited := {"Echo": Echo})
    monkeypatch.setattr(recipe, "__code__", edited["recipe"].__code__)
    monkeypatch.setattr(cnl_ray.recipe, "Echo", Echo, raising=False)

    with pytest.raises(cnl_ray.InputError, match="a bart model is not an encoder"):
        cnl_ray.augment(out=run, settings=tiny_settings(models, voter__model=str(models / "bart")))
    settings = tiny_settings(models, voter__model=str(models / "roberta"))
    report = cnl_ray.augment(out=run, settings=settings)
    assert steps_run(report) == ["echo", "echo-score", "candidates", "silver"]
    assert "voter" in report["run"]["models"]
    echoed = [row for row in rows(run / "silver") if row["strategy"] == "echo"]
    assert len(echoed) == report["silver"]["strategies"]["echo"]
    assert all(row["tokens"][-1] == "again" and row["pll"] < 0 for row in echoed)
    assert steps_to_do(out=run, settings=settings) == []


def test_check_counts_as_too_deep_what_the_default_job_leaves_out():
    assert {resolve({"preset": name}).data.max_depth for name in ("cpu", "gpu")} == {DEFAULT_JOB_DEPTH}


def test_a_served_model_counts_by_its_name_and_the_number_of_requests_does_not():
    def of_write(**changes):
        return fingerprints(steps_of("cpu", writer__url="http://localhost/v1", **changes))["write"]

    assert (
        of_write(writer__model="a") == of_write(writer__model="a", resources__requests=1) != of_write(writer__model="b")
    )
