"""The graphs label as the weights do, and a folder that lacks a part says so."""

import shutil

import numpy as np
import pytest

import cnl_ray
from cnl_ray import Entity, Sentence
from cnl_ray.core import metrics
from cnl_ray.inference.graph import Graph
from cnl_ray.inference.quantising import rounded_columns
from cnl_ray.models.loading import CPU
from cnl_ray.models.recognisers.recogniser import Recogniser
from cnl_ray.outputs.shipping import is_too_lossy
from cnl_ray.run.graphs import FLOAT, QUANTISED, files_for
from tests.runs import cut
from tests.tiny import example

GOLD = example("train")
ODD = [Sentence(()), Sentence(("Ann",)), Sentence(("Zxqvwkj" * 200, "</s>", "", *GOLD[0].tokens * 20))]


def only(names, source, folder):
    folder.mkdir()
    for name in names:
        shutil.copy(source / name, folder)
    return folder


def test_the_float_graph_labels_as_torch_does_at_any_length(shipped):
    sentences = [*GOLD, *example("test"), *ODD]
    expected, found = Recogniser.load(str(shipped), CPU).predict(sentences), Graph(shipped / FLOAT).predict(sentences)
    assert found == expected
    assert [each.probabilities for each in found] == [pytest.approx(each.probabilities, abs=1e-3) for each in expected]
    assert any(each.nestings() for each in found)
    assert found[-1].entities[-1].end > 128


def test_the_quantised_graph_is_smaller_and_nearly_as_good(shipped):
    exact, rounded = (metrics.score(GOLD, Graph(shipped / name).predict(GOLD)) for name in (FLOAT, QUANTISED))
    assert rounded["micro_f1"] >= exact["micro_f1"] - 0.5 > 50
    assert (shipped / QUANTISED).stat().st_size < 0.6 * (shipped / f"{FLOAT}.data").stat().st_size


@pytest.mark.parametrize("rows", [1, 7, 768])
def test_no_two_neighbouring_products_overflow_16_bits(rows):
    weights = np.random.default_rng(rows).standard_t(4, (rows, 500)).astype(np.float32)
    rounded, scales = rounded_columns(weights)
    pairs = np.pad(rounded, ((0, rows % 2), (0, 0))).reshape(-1, 2, 500)
    assert 255 * max(pairs.clip(min=0).sum(1).max(), -pairs.clip(max=0).sum(1).min()) < 2**15
    assert 126 <= abs(rounded).max() <= 127
    assert (abs(rounded * scales - weights) <= 0.501 * scales).all()


@pytest.mark.parametrize(
    ("entities", "differing", "loss", "expected"),
    [
        (250, 4, 0.7, False),  # close calls on a hundred sentences
        (250, 10, 2.0, True),  # all of them went wrong
        (20, 2, 5.0, True),  # too few to show anything, but a twentieth differs
        (5000, 100, 0.7, True),
        (5000, 1000, 0.4, False),
        (0, 0, 0.0, False),
    ],
)
def test_the_quantised_graph_is_not_left_out_for_chance(entities, differing, loss, expected):
    exact = [Sentence(("Ann",), (Entity(0, 1, "PER"),))] * entities
    rounded = [Sentence(("Ann",))] * differing + exact[differing:]
    assert is_too_lossy(loss, exact, rounded) is expected


def test_a_sentences_neighbours_change_nothing(shipped):
    graph, sentences = Graph(shipped / QUANTISED), [*example("test"), *ODD]
    alone = [graph.predict([each])[0].probabilities for each in sentences]
    assert [each.probabilities for each in graph.predict(sentences)] == alone


@pytest.mark.parametrize("name", [QUANTISED, FLOAT])
def test_each_graph_loads_without_the_other_and_without_weights(shipped, tmp_path, name):
    folder = only(files_for(name), shipped, tmp_path / "copy")
    assert list(cnl_ray.predict(folder, GOLD)) == Graph(shipped / name).predict(GOLD)


def test_no_graph_holds_a_path_of_this_machine(shipped):
    assert not [name for name in (FLOAT, QUANTISED) if b".py" in (shipped / name).read_bytes()[:50_000]]


@pytest.mark.parametrize("damage", [cut, lambda file: file.unlink()])
@pytest.mark.parametrize("name", files_for(QUANTISED))
def test_a_damaged_copy_is_refused(shipped, tmp_path, name, damage):
    damage((folder := only(files_for(QUANTISED), shipped, tmp_path / "copy")) / name)
    with pytest.raises(cnl_ray.InputError, match=r"(damaged|beside it|is gone).*`cnl-ray train`"):
        cnl_ray.load(folder)
