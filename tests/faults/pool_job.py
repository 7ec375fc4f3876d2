"""A pool whose pieces are slow until a second node has taken one. Prints how many nodes worked."""

import sys
import time
from pathlib import Path

import ray

from cnl_ray.config import ResourceSettings
from cnl_ray.pipeline.connection import connected
from cnl_ray.pipeline.pools import map_on_pool
from cnl_ray.pipeline.resources import Workers


def work(folder):
    node = ray.get_runtime_context().get_node_id()
    Path(folder, node).touch()
    time.sleep(1 if len(list(Path(folder).iterdir())) == 1 else 0)
    return node


if __name__ == "__main__":
    with connected():
        nodes = set(map_on_pool("pool", lambda: work, [sys.argv[1]] * 120, Workers(1, 1, 0), ResourceSettings()))
    print(f"nodes that worked: {len(nodes)}")
