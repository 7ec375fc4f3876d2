"""Asks an empty cluster for nodes, idles for longer than the autoscaler bears, and prints what is still there."""

import sys
import time

import ray
from ray.autoscaler.sdk import request_resources
from ray.util import placement_group_table

from cnl_ray.config import ResourceSettings
from cnl_ray.engine import capacity
from cnl_ray.engine.connection import connected


def living():
    return {node["NodeID"] for node in ray.nodes() if node["Alive"]}


if __name__ == "__main__":
    with connected() as may_grow:
        with capacity.requested(ResourceSettings(wait_seconds=120), may_grow):
            unplaced = sum(own["state"] in ("PENDING", "PREPARED") for own in placement_group_table().values())
            print(f"groups unplaced: {unplaced}")  # one that is removed in that state may leak
            print(f"CPUs: {ray.cluster_resources()['CPU']:g}")
        with capacity.requested(ResourceSettings(gpus=2, wait_seconds=120), may_grow):
            nodes = {node["NodeID"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("GPU")}
            request_resources(bundles=[])  # as Ray Data and Ray Train do
            time.sleep(float(sys.argv[1]))
            deadline = time.monotonic() + 90  # a node that is killed before it signs off is listed for a while
            while len(living() - nodes) > 1 and time.monotonic() < deadline:
                time.sleep(1)
            print(f"GPU nodes kept: {len(living() & nodes)}")
            print(f"other nodes kept: {len(living() - nodes) - 1}")
            print(f"GPUs free: {ray.available_resources().get('GPU', 0):g}")
