"""A killed driver in the steps that `cpu` and `gpu` have, and `quick` lacks."""

import shutil

import pytest

from tests.faults.jobs import augment, kill_driver, shard_times, shards_in
from tests.runs import contents, copy_run, manifest, rows
from tests.tiny import tiny_recipe

pytestmark = pytest.mark.slow


def test_the_driver_is_killed_while_voters_train_and_text_is_labelled(sandbox, models, writer_model, tmp_path):
    unbroken, changes = tmp_path / "unbroken", tiny_recipe(models, writer_model) | {"voter__count": 2}
    changes |= {"generation__plain": 0, "generation__fused": 0, "mentions__samples": 0, "harvest__sentences": 0}
    changes |= {"tagger__epochs": 6, "voter__steps": 60, "selection__max_doubt": 9.0, "data__shard_size": 8}
    augment(sandbox, models, unbroken, **changes).succeed()
    assert {row["strategy"] for row in rows(unbroken / "silver")} == {"continuation"}

    run = copy_run(unbroken, tmp_path)
    for folder in ("work", "models/voters", "candidates", "silver"):
        shutil.rmtree(run / folder)
    moments = {
        "voters": lambda: list(run.glob("models/voters/*.done")),
        "write-label": lambda: shards_in(run / "work/write-label"),
    }
    written = {}
    for step, is_under_way in moments.items():
        kill_driver(sandbox, augment(sandbox, models, run, **changes), is_under_way)
        assert not manifest(run, step)["done"]
        written = shard_times(run) | written
    augment(sandbox, models, run, **changes).succeed()
    assert written.items() <= shard_times(run).items()
    assert rows(run / "candidates") == rows(unbroken / "candidates")
    assert contents(run / "silver") == contents(unbroken / "silver")
