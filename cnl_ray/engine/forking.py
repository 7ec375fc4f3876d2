"""On a local Ray, a server imports the libraries once, and each worker is a fork of it.

Ray runs this file as the worker's `py_executable`. That process only asks the server for a fork, and ends with it.
Where no server answers, it becomes an ordinary worker. The file imports nothing of the package, to start at once.
"""

import gc
import json
import os
import runpy
import select
import shlex
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module

# None may start a thread or touch a device when it is imported.
LIBRARIES = {
    "models": ("ray.data", "ray.train.torch", "transformers.modeling_layers", "sentence_transformers"),
    "plain": ("ray.data", "ray.train"),  # for tasks, and for the actors that Ray Data and Ray Train keep
}
_STANDARD_FILES = (0, 1, 2)


class ForkServer:
    def __init__(self, address: str, libraries: Sequence[str], environment: Mapping[str, str]) -> None:
        """`address` is a path in a folder that no other user can enter."""
        self.address, self.libraries, self.environment = address, libraries, environment
        self.executable = shlex.join([sys.executable, "-IS", __file__, address])  # stands for `python`
        self.process: subprocess.Popen | None = None

    def start(self) -> None:
        with suppress(OSError), socket.socket(socket.AF_UNIX) as listener:
            listener.bind(self.address)  # fails once it has been started, and where the path is too long
            listener.listen()  # so that a worker waits for the imports, and does not repeat them
            self.process = subprocess.Popen(
                [sys.executable, "-P", __file__, "serve", str(listener.fileno()), *self.libraries],
                env=self.environment,
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,  # it closes when the driver ends, however that comes about
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,  # out of the reach of Ctrl-C, as Ray's workers are
            )

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.communicate()


servers: dict[str, ForkServer] = {}


@contextmanager
def offered(folder: str, **environments: Mapping[str, str]) -> Iterator[None]:
    """A server for each kind of worker. None runs before `start`, so a job without work pays nothing."""
    for kind, own in environments.items():
        servers[kind] = ForkServer(f"{folder}/{kind}", LIBRARIES[kind], {**os.environ, **own})
    try:
        yield
    finally:
        while servers:
            servers.popitem()[1].close()


def start() -> None:
    """The sooner, the more of their imports go on beside the driver's."""
    for server in servers.values():
        server.start()


def runtime(kind: str) -> dict[str, str]:
    """For a worker's `runtime_env`."""
    return {"py_executable": servers[kind].executable} if servers else {}


def _launch(address: str, arguments: list[str]) -> None:
    with suppress(OSError), socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], _STANDARD_FILES)
        server.sendall(json.dumps([arguments, dict(os.environ), os.getcwd()]).encode() + b"\n")  # noqa: PTH109
        if server.recv(1):
            with suppress(OSError):
                server.recv(1)  # until the fork has ended
            return
    os.execv(sys.executable, [sys.executable, *arguments])


def _next_fork(listener: socket.socket) -> socket.socket:
    """Returns only in a fork, with its launcher's connection."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombies
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        launcher = listener.accept()[0]
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            listener.close()
            return launcher
        launcher.close()
    os._exit(0)


def _work_for(launcher: socket.socket) -> None:
    def end_with_launcher() -> None:
        with suppress(OSError):
            launcher.recv(1)
        os._exit(1)

    os.setpgid(0, 0)  # Ray may end a worker's whole group
    for theirs, own in zip(socket.recv_fds(launcher, 1, len(_STANDARD_FILES))[1], _STANDARD_FILES, strict=True):
        os.dup2(theirs, own)
        os.close(theirs)
    with launcher.makefile("rb") as request:
        sys.argv, environment, folder = json.loads(request.readline())
    os.chdir(folder)
    os.environ.update(environment.items() - os.environ.items())  # Ray's process titles need the rest where it is
    if "torch" in sys.modules:  # which has read the server's
        sys.modules["torch"].set_num_threads(int(environment["OMP_NUM_THREADS"]))
    launcher.sendall(b".")
    threading.Thread(target=end_with_launcher, daemon=True).start()
    runpy.run_path(sys.argv[0], run_name="__main__")


def _serve(listener: socket.socket, libraries: Sequence[str]) -> None:
    gc.disable()
    for name in libraries:
        import_module(name)
    gc.freeze()  # a collection in a fork would copy every page that it looks at
    gc.enable()
    _work_for(_next_fork(listener))


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        _serve(socket.socket(fileno=int(sys.argv[2])), sys.argv[3:])
    else:
        _launch(sys.argv[1], sys.argv[2:])
