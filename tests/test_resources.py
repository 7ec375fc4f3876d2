import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnl_ray.config import resolve
from cnl_ray.core.errors import InputError
from cnl_ray.pipeline.resources import Node, Workers, largest_pool, plan, zero_stage
from tests.core.sentences import quick

SMALL = {"tagger": 82e6, "generator": 140e6, "retrieval": 23e6, "scorer": 82e6, "evaluation": 23e6}
LARGE = {"tagger": 560e6, "generator": 610e6, "retrieval": 118e6, "scorer": 560e6, "evaluation": 560e6}
LAPTOP = Node(8, 0, 32e9)
ONE_GPU = Node(16, 1, 128e9)
EIGHT_GPUS = Node(96, 8, 1000e9)
NODES = st.builds(Node, st.integers(1, 96), st.sampled_from([0, 1, 4, 8]), st.sampled_from([2e9, 16e9, 500e9]))


def settings(**changes):
    return resolve({"preset": "quick"} | {key.replace("__", "."): value for key, value in changes.items()})


def fits(workers, nodes):
    """Places the workers one by one, each on a single node and a single GPU."""
    placed = 0
    for node in nodes:
        cpus = node.cpus
        for free in [1.0] * node.gpus if workers.gpus else [math.inf]:
            while cpus >= workers.cpus and free >= workers.gpus - 1e-9:
                cpus, free, placed = cpus - workers.cpus, free - workers.gpus, placed + 1
    return placed >= workers.number


def test_a_laptop_trains_on_threads_and_runs_an_actor_a_core():
    planned = plan([LAPTOP], settings(), SMALL)
    assert planned["train tagger"] == planned["train generator"] == Workers(1, 8, 0)
    assert planned["annotate"] == planned["generate"] == Workers(8, 1, 0)
    assert planned["generate"].bundle == {"CPU": 1}


def test_little_memory_means_fewer_actors_with_more_threads():
    assert plan([Node(8, 0, 6e9)], settings(), SMALL)["generate"] == Workers(2, 4, 0)


@pytest.mark.parametrize(("nodes", "gpus"), [([ONE_GPU], 1), ([EIGHT_GPUS], 8), ([EIGHT_GPUS] * 4, 32)])
def test_small_models_share_every_gpu(nodes, gpus):
    planned = plan(nodes, settings(generator__batch_size=64), SMALL)
    assert planned["annotate"] == Workers(4 * gpus, 1, 0.25)
    assert planned["generate"] == planned["evaluate"] == Workers(2 * gpus, 1, 0.5)
    assert planned["train generator"] == Workers(gpus, 1, 1)
    assert planned["train tagger"] == Workers(min(gpus, 4), 1, 1)  # two sentences each of a batch of 8


def test_large_models_get_whole_gpus():
    planned = plan([EIGHT_GPUS], settings(), LARGE)
    assert [(planned[pool].number, planned[pool].gpus) for pool in ("generate", "evaluate")] == [(8, 1), (8, 1)]


@pytest.mark.parametrize("head", [Node(0, 0, 8e9), Node(4, 0, 2e9)])
def test_a_head_without_gpus_does_not_change_the_plan(head):
    assert plan([head, ONE_GPU, ONE_GPU], settings(), SMALL) == plan([ONE_GPU, ONE_GPU], settings(), SMALL)


def test_gpus_can_be_left_unused():
    assert not any(workers.gpus for workers in plan([ONE_GPU], settings(resources__gpus=0), SMALL).values())


@pytest.mark.parametrize("nodes", [[EIGHT_GPUS], [ONE_GPU] * 8])
def test_no_more_gpus_are_used_than_were_asked_for(nodes):
    asked = settings(resources__gpus=3)
    planned = plan(nodes, asked, SMALL)
    assert {workers.number * workers.gpus for workers in planned.values()} == {3}
    assert largest_pool(planned["generate"], asked.resources) == 6
    assert largest_pool(planned["generate"], settings().resources) == math.inf


def test_asked_resources_are_given():
    asked = {"actors": 3, "cpus_per_actor": 2, "gpus_per_actor": 0.3, "train_workers": 7}
    planned = plan([EIGHT_GPUS], settings(resources=asked), SMALL)
    assert (planned["generate"], planned["train tagger"]) == (Workers(3, 2, 0.3), Workers(7, 1, 1))


@quick
@given(st.lists(NODES, min_size=1, max_size=4), st.sampled_from([SMALL, LARGE]), st.sampled_from([None, 0.1, 0.4]))
def test_no_plan_needs_more_than_the_nodes_hold(nodes, sizes, share):
    has_gpus = any(node.gpus for node in nodes)
    for workers in plan(nodes, settings(resources__gpus_per_actor=share if has_gpus else None), sizes).values():
        assert workers.number >= 1
        assert bool(workers.gpus) == has_gpus
        assert fits(workers, nodes)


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
    assert [zero_stage(settings(), Workers(*w)) for w in [(1, 8, 0), (2, 4, 0), (1, 1, 1)]] == [0, 2, 2]
    assert zero_stage(settings(training__zero_stage=3), Workers(1, 8, 0)) == 3
