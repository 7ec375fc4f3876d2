"""Workers as forks of a server."""

import json
import os
import shlex
import subprocess
import sys
import threading
from contextlib import closing

import psutil
import pytest
import ray

from cnl_ray.engine import forking
from cnl_ray.engine.processes import worker_runtime
from cnl_ray.engine.resources import Workers
from tests.faults.sandbox import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forks on Linux only")

WORKER = """
import json, os, sys
print(json.dumps([os.getpid(), "wave" in sys.modules, sys.argv[1:], os.environ["OWN"], os.getcwd()]), flush=True)
sys.stdin.read()
"""


@pytest.fixture
def server(tmp_path_factory):
    with closing(forking.ForkServer(f"{tmp_path_factory.mktemp('forks')}/s", ["wave"], dict(os.environ))) as made:
        yield made


def launched(server, folder):
    """The launcher, the worker, and whether that found the server's imports."""
    (folder / "worker.py").write_text(WORKER)
    command = [*shlex.split(server.executable), "worker.py", "two words"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    launcher = subprocess.Popen(command, cwd=folder, env=os.environ | {"OWN": "é\n"}, **pipes)
    pid, has_imports, *rest = json.loads(launcher.stdout.readline())
    assert rest == [["two words"], "é\n", str(folder)]
    return launcher, psutil.Process(pid), has_imports


@pytest.mark.parametrize("victim", ["launcher", "worker"])
def test_a_fork_has_the_imports_and_shares_its_launchers_end(server, tmp_path, victim):
    server.start()
    launcher, worker, has_imports = launched(server, tmp_path)
    assert has_imports and worker.ppid() == server.process.pid
    (launcher if victim == "launcher" else worker).kill()
    wait_until(lambda: launcher.poll() is not None and not worker.is_running(), 20)
    launcher.communicate()


@pytest.mark.parametrize("fault", ["not started", "failed import", "long path", "driver gone"])
def test_without_a_server_the_launcher_is_the_worker(server, tmp_path, fault):
    if fault == "long path":
        server = forking.ForkServer(f"{tmp_path}/{'s' * 120}", ["wave"], dict(os.environ))
    server.libraries = ["no_such_library"] if fault == "failed import" else server.libraries
    if fault != "not started":
        server.start()
    if fault == "driver gone":
        server.process.communicate(timeout=20)
        server.process = None
    launcher, worker, has_imports = launched(server, tmp_path)
    assert (worker.pid, has_imports) == (launcher.pid, False)
    launcher.communicate()


def test_rays_workers_are_forks_with_their_own_threads_title_and_ids(local_ray):
    if not forking.servers:
        pytest.skip("a machine with a GPU has no forks")

    def seen():
        import torch

        threads = []  # Ray Train computes on a thread
        (thread := threading.Thread(target=lambda: threads.append(torch.get_num_threads()))).start()
        thread.join()
        return os.getppid(), threads[0], psutil.Process().cmdline()[0], ray.WorkerID.from_random().hex()

    task = ray.remote(num_cpus=0, max_calls=1)(seen)
    found = ray.get([task.options(runtime_env=worker_runtime(Workers(1, n, 0))).remote() for n in (1, 2)])
    parents, threads, titles, ids = zip(*found, strict=True)
    assert set(parents) == {forking.servers["models"].process.pid}
    assert threads == (1, 2) and len(set(ids)) == 2
    assert all(title.startswith("ray::") for title in titles)
