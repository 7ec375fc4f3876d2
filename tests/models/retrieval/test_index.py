import numpy as np
import pytest

from cnl_ray.models.retrieval.index import build_index, load_index, save_index

COUNT = 4000


@pytest.mark.parametrize(("approximate_from", "least_recall"), [(COUNT + 1, 1.0), (COUNT, 0.95)])
def test_a_saved_index_finds_the_nearest_vectors_by_their_numbers(tmp_path, approximate_from, least_recall):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(50, 32))[rng.integers(50, size=COUNT)] + 0.7 * rng.normal(size=(COUNT, 32))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    blocks = [(numbers, vectors[numbers]) for numbers in np.split(rng.permutation(COUNT), 8)]
    save_index(build_index(lambda: iter(blocks), COUNT, approximate_from), str(tmp_path / "index"))
    index = load_index(str(tmp_path / "index"), on_gpu=False)
    _, found = index.search(vectors[:200], 5)
    nearest = np.argsort(-vectors[:200] @ vectors.T)[:, :5]
    assert index.ntotal == COUNT
    assert hasattr(index, "nprobe") == (approximate_from <= COUNT)
    assert (found[:, :, None] == nearest[:, None]).any(axis=1).mean() >= least_recall
