"""Rows between actor pools."""

import shutil

import pytest
import ray

from cnl_ray import InputError
from cnl_ray.engine import cluster
from cnl_ray.engine import stream as streaming
from cnl_ray.engine.resources import Planner, Pool, Workers
from cnl_ray.engine.stream import stream
from cnl_ray.files import Location
from cnl_ray.run import shards
from tests.runs import contents, opened

NAMES = ("retrieve", "fuse", "generate", "check", "score")


class TwoPools(Planner):
    def pools(self, nodes, batch):
        return [Pool(batch[:2], Workers(1, 1, 0)), Pool(batch[2:], Workers(1, 1, 0))]


def in_two_pools(run):
    if ray.cluster_resources()["CPU"] < 2:
        pytest.skip("needs two CPUs")
    settings, steps, space = opened(run)
    for name in NAMES:
        shutil.rmtree(run / "work" / name)
    pieces = [str(shard.relative_to(run)) for shard in sorted(run.glob("work/embed/train-*"))]
    return stream([steps[name] for name in NAMES], pieces, space, TwoPools(settings.resources, settings.training, {}))


def test_separate_pools_write_what_one_fused_pool_wrote_and_an_empty_shard_arrives(run, finished):
    shards.write_rows([], shards.EMBEDDINGS, Location.parse(run / "work/embed/train-00099.parquet"))
    receipts = in_two_pools(run)
    assert all(tuple(receipt["done"]) == NAMES for receipt in receipts)
    for name in NAMES:
        written = contents(run / "work" / name)
        assert written.pop("train-00099.parquet")
        assert written == contents(finished / "work" / name)


def test_a_failure_at_the_start_reaches_the_driver_with_its_cause(run):
    (run / "work/embed/train-00000.parquet").write_bytes(b"cut off")
    with pytest.raises(InputError, match=r"train-00000\.parquet: a damaged shard"):
        in_two_pools(run)


@pytest.mark.slow
def test_a_stream_that_is_planned_again_before_its_first_shard_writes_the_same_rows(run, finished, monkeypatch):
    changes = iter([False])
    monkeypatch.setattr(streaming, "_still_fit", lambda *_: next(changes, True))
    built, dataset = [], streaming._dataset
    monkeypatch.setattr(streaming, "_dataset", lambda *given: built.append(given[1]) or dataset(*given))
    in_two_pools(run)
    assert list(map(len, built)) == [2, 2]  # the first plan's actors have left their room
    assert contents(run / "work/score") == contents(finished / "work/score")


def test_separate_pools_are_fused_where_another_job_holds_their_room(run):
    settings, steps, _ = opened(run)
    group = ray.util.placement_group([{"CPU": ray.cluster_resources()["CPU"] - 1}])
    try:
        assert group.wait(30)
        pools = streaming._pools_with_room(
            [steps[name] for name in NAMES], TwoPools(settings.resources, settings.training, {}, cluster.nodes())
        )
    finally:
        ray.util.remove_placement_group(group)
    assert [pool.name for pool in pools] == [" + ".join(NAMES)]
