"""The FAISS index of sentence embeddings: exact for a small corpus, approximate for a large one."""

import math
from collections.abc import Callable, Iterable
from typing import TypeAlias

import faiss
import numpy as np

Block: TypeAlias = tuple[np.ndarray, np.ndarray]  # source numbers and their vectors

_TRAINING_POINTS_A_LIST = 40
_LEAST_FOR_GPU = 50_000  # vectors; fewer are not worth the memory that FAISS takes there
_PROBED_LISTS = 64  # 32 miss over 5% of the neighbours among a million vectors


def build_index(blocks: Callable[[], Iterable[Block]], count: int, approximate_from: int) -> faiss.Index:
    """`blocks` streams the vectors, and is called once more to train an approximate index."""
    width = next(iter(blocks()))[1].shape[1]
    index: faiss.Index
    if count < approximate_from:
        index = faiss.IndexIDMap(faiss.IndexFlatIP(width))
    else:
        lists = int(math.sqrt(count))
        index = faiss.index_factory(width, f"IVF{lists},SQ8", faiss.METRIC_INNER_PRODUCT)
        step = max(1, count // (lists * _TRAINING_POINTS_A_LIST))
        index.train(np.concatenate([vectors[numbers % step == 0] for numbers, vectors in blocks()]))
        faiss.extract_index_ivf(index).nprobe = _PROBED_LISTS
    for numbers, vectors in blocks():
        index.add_with_ids(vectors, numbers)
    return index


def save_index(index: faiss.Index, path: str) -> None:
    faiss.write_index(index, path)


def load_index(path: str, on_gpu: bool, least_for_gpu: int = _LEAST_FOR_GPU) -> faiss.Index:
    index = faiss.read_index(path, faiss.IO_FLAG_MMAP | faiss.IO_FLAG_READ_ONLY)  # a node's actors share the pages
    if on_gpu and index.ntotal >= least_for_gpu and faiss.get_num_gpus():
        resources = faiss.StandardGpuResources()
        resources.setTempMemory(1 << 28)  # the default takes 1.5 GB from a device that models share
        return faiss.index_cpu_to_gpu(resources, 0, faiss.read_index(path))
    return index
