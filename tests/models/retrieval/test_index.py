import faiss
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


def test_only_a_large_index_goes_to_the_gpu(tmp_path, monkeypatch):
    def no_gpu():
        raise RuntimeError("asked for the GPU")

    monkeypatch.setattr(faiss, "get_num_gpus", no_gpu)
    blocks, path = [(np.arange(200), np.eye(200, dtype=np.float32))], str(tmp_path / "index")
    save_index(build_index(lambda: blocks, 200, 1000), path)
    assert load_index(path, on_gpu=True).ntotal == 200
    with pytest.raises(RuntimeError, match="asked for the GPU"):
        load_index(path, on_gpu=True, least_for_gpu=200)
