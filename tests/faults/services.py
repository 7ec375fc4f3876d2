"""Ray nodes and an S3 server, inside a sandbox."""

import json
import re
import shutil

import pytest

from tests.faults.sandbox import kill_all, wait_until

SECRET = "secret-of-the-test-bucket"
# A node unpacks a job's files anew, which on a shared disk would take the driver's folder away.
_UNPACKED = "/tmp/ray/session_latest/runtime_resources"
_RETRY = 'for _ in $(seq 120); do "$@" && exit; sleep 0.5; done; exit 1'


class Nodes:
    """A head on 127.0.0.2, and more nodes on the addresses after it."""

    def __init__(self, sandbox, *options):
        self.sandbox, self.count = sandbox, 1
        (sandbox.folder / "home" / "ray_bootstrap_config.yaml").write_text("{}")
        sandbox.environment |= {
            "RAY_AUTH_MODE": "token",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",
            "RAY_API_SERVER_ADDRESS": "http://127.0.0.1:8265",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "GLOO_SOCKET_IFNAME": "lo",
        }
        sandbox.run("ray", "get-auth-token", "--generate")
        self.head = self._start([], "--head", "--node-ip-address=127.0.0.2", "--dashboard-host=127.0.0.1", *options)

    def add(self, *options, blind_to=()):
        """The new node sees an empty folder in place of each that it is blind to."""
        self.count += 1
        hide = "".join(f'mount -t tmpfs tmpfs "{folder}" && ' for folder in (*blind_to, _UNPACKED))
        place = [f"--node-ip-address=127.0.0.{self.count + 1}", "--dashboard-agent-listen-port=0"]
        own_mounts = [
            "env",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1",
            "unshare",
            "--mount",
            "bash",
            "-c",
            hide + 'exec "$@"',
            "node",
        ]
        return self._start(own_mounts, "--address=127.0.0.2:6379", *place, *options)

    def submit(self, *arguments):
        return self.sandbox.start("ray", "job", "submit", "--working-dir", ".", "--", *arguments)

    def _start(self, prefix, *options):
        command = [*prefix, "ray", "start", "--block", "--object-store-memory=100000000", *options]
        node = self.sandbox.start(*command, PYTHONUNBUFFERED="1")
        wait_until(lambda: "Ray runtime started" in node.output(), 120, node)
        return node


class Traffic:
    """What Ray Train's workers send each other, by the kernel's count for each of their sockets."""

    def __init__(self, sandbox):
        self._watcher = sandbox.start("bash", "-c", "while sleep 0.5; do ss -tinpHO | grep RayTrainW; done")

    def total_bytes(self):
        kill_all(self._watcher.family())
        found = re.findall(r"(\S+) +(\S+) +users:.*?bytes_sent:(\d+)", self._watcher.output())
        sent = {(here, there): int(count) for here, there, count in found}  # the last count of each
        return sum(count for (here, there), count in sent.items() if (there, here) in sent)


class S3:
    """SeaweedFS, with one bucket."""

    def __init__(self, sandbox):
        if not shutil.which("weed"):
            pytest.skip("needs SeaweedFS (conda-forge: seaweedfs) on PATH")
        self.sandbox, self.folder = sandbox, sandbox.folder / "s3"
        self.folder.mkdir()
        keys = [{"accessKey": "tests", "secretKey": SECRET}]
        identity = {"name": "tests", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "users.json").write_text(json.dumps({"identities": [identity]}))
        sandbox.environment |= {"AWS_EC2_METADATA_DISABLED": "true"}
        self.start()

    def uri(self, path):
        return f"s3://tests:{SECRET}@bucket/{path}?endpoint_override=127.0.0.1:8333&scheme=http&region=us-east-1"

    def start(self):
        options = ["-ip=127.0.0.1", "-volume.max=40", "-master.volumeSizeLimitMB=64", "-master.telemetry=false"]
        self.server = self.sandbox.start(
            "weed", "server", f"-dir={self.folder}", "-s3", f"-s3.config={self.folder}/users.json", *options
        )
        code = "import sys; from cnl_ray.files import Location as L; up = L.parse(sys.argv[1]);"
        code += "up.filesystem.create_dir('bucket'); up.write_bytes(bytes(9999))"
        self.sandbox.run(
            "bash", "-c", _RETRY, "retry", "python", "-c", code, self.uri("up") + "&allow_bucket_creation=1"
        )

    def kill(self):
        kill_all(self.server.family())

    def copy(self, source, target):
        code = "import sys; from cnl_ray.files import Location as L; L.parse(sys.argv[1]).copy_to(L.parse(sys.argv[2]))"
        self.sandbox.run("python", "-c", code, source, target)

    def wait_for_files(self, path, count, job):
        code = "import sys, time; from cnl_ray.files import Location as L; folder = L.parse(sys.argv[1])\n"
        code += f"while len(folder.files()) < {count}: time.sleep(0.2)"
        watcher = self.sandbox.start("python", "-c", code, self.uri(path))
        wait_until(lambda: not watcher.is_running(), 900, job)
        watcher.succeed()
