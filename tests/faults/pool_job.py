"""A stream that is slow until a second node has taken a piece. Prints how many nodes worked."""

import sys
import time
from pathlib import Path

import ray

from cnl_ray import JobError
from cnl_ray.config import resolve
from cnl_ray.engine.connection import connected
from cnl_ray.engine.graph import Graph
from cnl_ray.engine.resources import Planner
from cnl_ray.engine.step import Pieces
from cnl_ray.engine.stream import stream
from cnl_ray.engine.workspace import Workspace
from cnl_ray.files import Location


class Visit(Pieces):
    def __call__(self, folder):
        Path(folder, ray.get_runtime_context().get_node_id()).touch()
        time.sleep(1 if len(list(Path(folder).iterdir())) == 1 else 0)
        return 0


if __name__ == "__main__":
    seen, settings = Path(sys.argv[1]), resolve({"preset": "quick", "resources.wait_seconds": 10})
    (seen.parent / "run.json").touch()
    space = Workspace(Location.parse(seen.parent), settings.training)
    planner = Planner(settings.resources, settings.training, {})
    try:
        with connected():
            stream([Graph(settings).add("visit", Visit)], [str(seen)] * 120, space, planner)
    except JobError as error:
        sys.exit(f"error: {error}")
    print(f"nodes that worked: {len(list(seen.iterdir()))}")
