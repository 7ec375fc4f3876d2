"""Each fails when Ray changes a private part that the engine uses."""

import inspect
import os
import time

import pytest
import ray.data
from ray._private import ray_constants, services, worker
from ray.exceptions import RayTaskError
from ray.train import ControllerError
from ray.train.torch import config as torch_config

from cnl_ray.engine import ray_internals
from cnl_ray.engine.worker_errors import cause_of


def test_ray_still_reads_the_switches_that_keep_it_to_the_machine(local_ray):
    assert "ray_constants.ENABLE_RAY_CLUSTER" in inspect.getsource(services)
    assert "ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV" in inspect.getsource(worker)
    assert not ray_constants.ENABLE_RAY_CLUSTER
    assert ray.util.get_node_ip_address() == "127.0.0.1"


def test_the_driver_connects_and_prints_through_the_names_that_are_replaced(monkeypatch, capsys):
    assert " connect(" in inspect.getsource(worker.init)
    assert "print_to_stdstream" in inspect.getsource(inspect.unwrap(worker.connect))
    monkeypatch.setattr(worker, "connect", lambda: os.environ["RAY_BACKEND_LOG_LEVEL"])
    monkeypatch.delenv("RAY_BACKEND_LOG_LEVEL", raising=False)
    with ray_internals.quiet_driver():
        assert worker.connect() == "fatal"
        worker.print_to_stdstream({"pid": "raylet", "is_err": False, "lines": ["a worker died"]}, ignore_prefix=True)
    printed = capsys.readouterr()
    assert "a worker died" in printed.err and not printed.out


def test_a_stream_is_stopped_before_its_first_block(local_ray):
    dataset = ray.data.range(1).map_batches(lambda batch: time.sleep(600))
    with ray_internals.stoppable(dataset, lambda own: list(own.iter_batches())) as reading:
        assert not reading.done()
    reading.exception(timeout=60)  # raises if it goes on


@pytest.mark.parametrize("wrapped", [lambda e: RayTaskError("f", "", e), ControllerError])
def test_the_cause_is_found_inside_rays_errors(wrapped):
    assert cause_of(wrapped(KeyError("inner"))) == "KeyError: 'inner'"


def test_ray_train_joins_its_group_by_the_call_that_is_redirected():
    source = inspect.getsource(torch_config)
    assert "dist.init_process_group(" in source and "init_method=init_method" in source
