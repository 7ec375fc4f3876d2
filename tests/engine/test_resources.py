import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnl_ray.config import resolve
from cnl_ray.core.errors import InputError
from cnl_ray.engine.graph import pooled
from cnl_ray.engine.resources import Node, Planner, Workers, largest_pool, zero_stage
from cnl_ray.recipe import recipe
from tests.core.sentences import quick

SMALL = {"tagger": 82e6, "generator": 140e6, "retrieval": 23e6, "scorer": 82e6, "voter": 33e6, "writer": 135e6}
LARGE = {"tagger": 560e6, "generator": 610e6, "retrieval": 118e6, "scorer": 560e6, "voter": 280e6, "writer": 1.5e9}
FUSED = "retrieve + fuse + generate + check + score"
LAPTOP = Node(8, 0, 32e9)
ONE_GPU = Node(16, 1, 128e9)
EIGHT_GPUS = Node(96, 8, 1000e9)
NODES = st.builds(Node, st.integers(1, 96), st.sampled_from([0, 1, 4, 8]), st.sampled_from([2e9, 16e9, 500e9]))


def settings(**changes):
    return resolve({"preset": "quick"} | {key.replace("__", "."): value for key, value in changes.items()})


def by_batch(nodes, settings, sizes, sources=200):
    planner = Planner(settings.resources, settings.training, sizes, nodes, sources)
    return [planner.pools(nodes, batch) for batch in pooled(recipe(settings))]


def plan(*arguments):
    return {pool.name: pool.workers for pools in by_batch(*arguments) for pool in pools}


def fits(pools, nodes):
    """Places the workers one by one, each on a single node and a single GPU."""
    free = [{"cpus": node.cpus, "gpus": [1.0] * node.gpus} for node in nodes]
    for workers in (pool.workers for pool in pools for _ in range(pool.workers.number)):
        with_cpus = [node for node in free if node["cpus"] >= workers.cpus]
        places = [(n, i) for n in with_cpus for i, left in enumerate(n["gpus"] or [0]) if left >= workers.gpus - 1e-9]
        if not places:
            return False
        node, index = places[0]
        node["cpus"] -= workers.cpus
        if workers.gpus:
            node["gpus"][index] -= workers.gpus
    return True


def test_two_cores_fuse_each_stream_and_share_short_trainings():
    assert plan([Node(2, 0, 16e9)], settings(preset="cpu"), SMALL) == {
        "train tagger": Workers(1, 1, 0),
        "train voters": Workers(1, 1, 0),
        "vote": Workers(1, 1, 0),
        "write": Workers(2, 1, 0),
        "write-label + write-score": Workers(2, 1, 0),
        "keywords + embed": Workers(2, 1, 0),
        "train generator": Workers(1, 2, 0),
        FUSED: Workers(2, 1, 0),
    }


@pytest.mark.parametrize(("memory", "sources"), [(16e9, 5000), (3e9, 200)])
def test_two_cores_train_in_turn_on_a_large_corpus_or_with_little_memory(memory, sources):
    planned = plan([Node(2, 0, memory)], settings(preset="cpu", voter__count=2), SMALL, sources)
    assert (planned["train tagger"], planned["train voters"]) == (Workers(1, 2, 0), Workers(2, 1, 0))


@pytest.mark.parametrize("cores", [2, 3])
def test_voters_as_large_as_the_tagger_do_not_queue_on_one_core(cores):
    planned = plan([Node(cores, 0, 16e9)], settings(preset="cpu", voter__count=2), SMALL | {"voter": SMALL["tagger"]})
    assert (planned["train tagger"], planned["train voters"]) == (Workers(1, cores, 0), Workers(2, 1, 0))


def test_by_default_the_tagger_and_its_voter_train_at_once_on_two_cores():
    planned = plan([Node(2, 0, 16e9)], settings(preset="cpu"), SMALL | {"voter": SMALL["tagger"]})
    assert planned["train tagger"] == planned["train voters"] == Workers(1, 1, 0)


@pytest.mark.parametrize(("cores", "threads"), [(4, 2), (8, 4), (64, 16)])
def test_a_voter_as_large_as_the_tagger_gets_as_many_threads(cores, threads):
    planned = plan([Node(cores, 0, 99e9)], settings(preset="cpu"), SMALL | {"voter": SMALL["tagger"]})
    assert planned["train tagger"] == planned["train voters"] == Workers(1, threads, 0)


@pytest.mark.parametrize(
    ("nodes", "count", "asked", "workers"),
    [
        ([LAPTOP], 1, {}, (1, 8, 0)),
        ([LAPTOP], 3, {}, (3, 2, 0)),
        ([LAPTOP], 9, {}, (8, 1, 0)),
        ([LAPTOP] * 2, 3, {}, (3, 4, 0)),
        ([LAPTOP], 1, {"cpus_per_actor": 1}, (1, 1, 0)),
        ([ONE_GPU], 1, {}, (1, 1, 0.5)),
    ],
)
def test_few_small_trainings_share_all_cores(nodes, count, asked, workers):
    own = settings(preset="cpu", resources=asked)
    (voters,) = (step for step in recipe(own) if step.name == "voters")
    assert Planner(own.resources, own.training, SMALL).small_trainings(nodes, voters, count) == workers


def test_the_tagger_leaves_room_for_the_voters_where_that_costs_it_little():
    planned = plan([LAPTOP], settings(preset="cpu", voter__count=2), SMALL)
    assert (planned["train tagger"], planned["train voters"]) == (Workers(1, 6, 0), Workers(2, 1, 0))
    assert planned["train generator"] == plan([LAPTOP], settings(), SMALL)["train tagger"] == Workers(1, 8, 0)
    assert plan([Node(8, 0, 3.5e9)], settings(preset="cpu", voter__count=2), SMALL)["train tagger"] == Workers(1, 8, 0)
    assert plan([Node(16, 4, 99e9)], settings(preset="cpu", voter__count=2), SMALL)["train tagger"] == Workers(4, 1, 1)


def test_a_large_cluster_has_a_pool_for_each_step_and_the_slowest_has_most():
    planned = plan([Node(64, 0, 256e9)], settings(), SMALL)
    sizes = [planned[name].number for name in FUSED.split(" + ")]
    assert sum(sizes) == 64
    assert sizes[:2] == [1, 1]
    assert planned["generate"].number > planned["score"].number > planned["check"].number


def test_a_tiny_model_trains_on_one_thread():
    assert plan([LAPTOP], settings(), SMALL | {"tagger": 1e5})["train tagger"] == Workers(1, 1, 0)


def test_little_memory_means_fewer_actors_with_more_threads():
    assert plan([Node(8, 0, 3e9)], settings(), SMALL)[FUSED] == Workers(1, 8, 0)


@pytest.mark.parametrize(("nodes", "gpus"), [([ONE_GPU], 1), ([EIGHT_GPUS], 8), ([EIGHT_GPUS] * 4, 32)])
def test_small_models_share_every_gpu(nodes, gpus):
    _, annotating, (generator,), generating = by_batch(nodes, settings(generator__batch_size=64), SMALL)
    for pools, share in ((annotating, 0.25), (generating, 0.5)):
        assert {pool.workers.gpus for pool in pools} - {0} == {share}
        assert sum(pool.workers.number * pool.workers.gpus for pool in pools) == gpus
    assert generator.workers == Workers(min(gpus, 8), 1, 1)
    assert plan(nodes, settings(), SMALL)["train tagger"] == Workers(min(gpus, 4), 1, 1)  # two sentences each


@pytest.mark.parametrize(("sources", "rank", "workers"), [(200, 16, 1), (400, 16, 3), (10**6, 16, 32), (10**6, 0, 8)])
def test_a_batch_grows_as_far_as_enough_steps_are_left_and_over_nodes_only_with_adapters(sources, rank, workers):
    own = settings(preset="gpu", tagger__epochs=30, tagger__adapter_rank=rank)
    assert plan([EIGHT_GPUS] * 4, own, LARGE, sources)["train tagger"] == Workers(workers, 1, 1)


def test_both_trainings_of_gpu_fill_the_shipped_cluster():
    nodes, own = [Node(0, 0, 16e9), *[Node(6, 1, 24e9)] * 4], settings(preset="gpu", resources__gpus=4)
    planned = plan(nodes, own, LARGE | {"voter": LARGE["tagger"]}, 1300)
    assert planned["train tagger"] == planned["train generator"] == Workers(4, 1, 1)
    assert plan(nodes, own.changed({"tagger.grow_batch": False}), LARGE, 1300)["train tagger"] == Workers(1, 1, 1)


@pytest.mark.parametrize(
    ("nodes", "sources", "rank", "workers"),
    [
        ([LAPTOP] * 2, 5000, 16, (2, 8)),
        ([LAPTOP] * 9, 5000, 16, (4, 8)),  # two sentences each
        ([LAPTOP] * 2, 200, 16, (1, 8)),
        ([LAPTOP] * 2, 5000, 0, (1, 8)),
        ([LAPTOP, Node(2, 0, 8e9)], 5000, 16, (1, 8)),
        ([Node(64, 0, 256e9)], 5000, 16, (1, 16)),
    ],
)
def test_adapters_train_on_further_cpu_nodes_where_that_gains(nodes, sources, rank, workers):
    assert plan(nodes, settings(tagger__adapter_rank=rank), SMALL, sources)["train tagger"] == Workers(*workers, 0)


def test_a_step_without_a_model_reserves_no_gpu():
    planned = plan([EIGHT_GPUS], settings(mentions__samples=1), SMALL)
    assert [planned[name].gpus for name in ("replace", "retrieve", "fuse", "generate")] == [0, 0, 0, 0.5]
    alone = settings(mentions__samples=1, selection={"by": "value", "fluency_cut": 0.0})
    assert plan([ONE_GPU], alone, SMALL)["replace"].gpus == 0
    assert plan([EIGHT_GPUS] * 4, settings(), SMALL, 10**6)["retrieve"].gpus  # for its large index


def test_large_models_get_whole_gpus():
    assert plan([ONE_GPU], settings(), LARGE)[FUSED].gpus == 1


@pytest.mark.parametrize("head", [Node(0, 0, 8e9), Node(4, 0, 2e9)])
def test_a_head_without_gpus_does_not_change_the_plan(head):
    assert plan([head, ONE_GPU, ONE_GPU], settings(), SMALL) == plan([ONE_GPU, ONE_GPU], settings(), SMALL)


def test_gpus_can_be_left_unused():
    assert not any(workers.gpus for workers in plan([ONE_GPU], settings(resources__gpus=0), SMALL).values())


@pytest.mark.parametrize("nodes", [[EIGHT_GPUS], [ONE_GPU] * 8])
def test_no_more_gpus_are_used_than_were_asked_for(nodes):
    asked = settings(resources__gpus=3)
    for pools in by_batch(nodes, asked, SMALL):
        most = min(nodes[0].gpus, 3) if pools[0].steps[0].trains else 3  # training keeps to one node
        assert sum(pool.workers.number * pool.workers.gpus for pool in pools) == most
    assert largest_pool(Workers(6, 1, 0.5), asked.resources) == 6
    assert largest_pool(Workers(6, 1, 0.5), settings().resources) == math.inf


def test_asked_resources_are_given():
    asked = {"actors": 3, "cpus_per_actor": 2, "gpus_per_actor": 0.3, "train_workers": 7}
    planned = plan([EIGHT_GPUS], settings(resources=asked), SMALL)
    assert (planned[FUSED], planned["train tagger"]) == (Workers(3, 2, 0.3), Workers(7, 1, 1))


@quick
@given(st.lists(NODES, min_size=1, max_size=4), st.sampled_from([SMALL, LARGE]), st.sampled_from([None, 0.1, 0.4]))
def test_no_plan_needs_more_than_the_nodes_hold(nodes, sizes, share):
    has_gpus = any(node.gpus for node in nodes)
    for pools in by_batch(nodes, settings(preset="cpu", resources__gpus_per_actor=share if has_gpus else None), sizes):
        assert all(pool.workers.number >= 1 for pool in pools)
        assert any(pool.workers.gpus for pool in pools) == has_gpus
        together = [[pool] for pool in pools] if pools[0].steps[0].trains else [pools]
        assert all(fits(each, nodes) and fits(each[::-1], nodes) for each in together)


@pytest.mark.parametrize(
    ("nodes", "changes", "cause"),
    [
        ([Node(0, 0, 8e9)], {}, "no node with a CPU"),
        ([LAPTOP], {"resources__gpus_per_actor": 0.5}, "has no GPU"),
        ([LAPTOP], {"training__precision": "fp16"}, "needs a GPU"),
        ([LAPTOP], {"resources__actors": 9}, "room for 8"),
        ([LAPTOP, LAPTOP], {"resources__cpus_per_actor": 12}, "room for 0"),
        ([LAPTOP], {"resources__train_workers": 9}, "train_workers = 9"),
        ([ONE_GPU], {"resources__train_workers": 2}, "room for 1"),
        ([EIGHT_GPUS], {"resources__gpus_per_actor": 0.6, "resources__actors": 9}, "room for 8"),
    ],
)
def test_an_impossible_plan_is_refused(nodes, changes, cause):
    with pytest.raises(InputError, match=cause):
        plan(nodes, settings(**changes), SMALL)


def test_zero_partitions_only_where_it_can_help_or_is_asked_for():
    assert [zero_stage(settings().training, Workers(*w)) for w in [(1, 8, 0), (2, 4, 0), (1, 1, 1)]] == [0, 2, 2]
    assert zero_stage(settings(training__zero_stage=3).training, Workers(1, 8, 0)) == 3
