"""The launch files fit their schemas, agree with each other and keep the cluster closed."""

import json
import os
import re
import shlex
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.shared_files import shared

ROOT = Path(__file__).resolve().parents[1]
CLUSTER = ROOT / "cluster"
KUBERAY = ["rayjob", "raycluster"]
CREDENTIAL = re.compile(
    r"AKIA[0-9A-Z]{16}|hf_[A-Za-z0-9]{30}|[0-9a-f]{32}|PRIVATE KEY|://[^\s/]+:[^\s/]+@"
    r"|(?i:(?:_token|password|access_?key(?:_?id)?)\s*[:=]\s*\S)"
)


def load(name):
    return yaml.safe_load((CLUSTER / f"{name}.yaml").read_text())


def cluster_spec(name):
    spec = load(name)["spec"]
    return spec.get("rayClusterSpec", spec)


def pods(spec):
    return [group["template"]["spec"] for group in [spec["headGroupSpec"], *spec["workerGroupSpecs"]]]


def closed(schema):
    """The schema with unknown keys forbidden in every object that lists its keys."""
    schema = dict(schema)
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = closed(schema[key])
    if "properties" in schema:
        schema["properties"] = {name: closed(child) for name, child in schema["properties"].items()}
        schema.setdefault("additionalProperties", False)
    return schema


@cache
def kuberay_validator(name):
    text = shared(f"kuberay/ray.io_{name}s.yaml").read_text()
    definition = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))["spec"]
    [version] = [version for version in definition["versions"] if version["name"] == "v1"]
    schema = closed(version["schema"]["openAPIV3Schema"])
    schema["properties"]["apiVersion"] = {"enum": [f"{definition['group']}/v1"]}
    schema["properties"]["kind"] = {"enum": [definition["names"]["kind"]]}
    return jsonschema.Draft4Validator(schema)


def ray_schema():
    return json.loads((Path(find_spec("ray").origin).parent / "autoscaler" / "ray-schema.json").read_text())


@pytest.mark.parametrize("name", KUBERAY)
def test_kuberay_files_fit_the_schema(name):
    kuberay_validator(name).validate(load(name))


@pytest.mark.parametrize("name", KUBERAY)
@pytest.mark.parametrize("key", ["authOptions", "nodeSelector", "secretRef"])
def test_a_kuberay_typo_is_caught(name, key):
    text = (CLUSTER / f"{name}.yaml").read_text().replace(f"{key}:", f"{key}x:")
    with pytest.raises(jsonschema.ValidationError, match=f"'{key}x' was unexpected"):
        kuberay_validator(name).validate(yaml.safe_load(text))


def test_the_ray_up_file_fits_the_schema():
    jsonschema.validate(load("aws"), ray_schema())
    with pytest.raises(jsonschema.ValidationError, match="max_wrokers"):
        jsonschema.validate(load("aws") | {"max_wrokers": 1}, ray_schema())


@pytest.mark.parametrize("name", KUBERAY)
def test_kuberay_clusters_are_closed(name):
    spec = cluster_spec(name)
    head = spec["headGroupSpec"]
    assert spec["authOptions"] == {"mode": "token"}
    assert head["serviceType"] == "ClusterIP"
    assert not {"headService", "ingressOptions"} & head.keys() and not head["enableIngress"]
    assert name == "rayjob" or head["rayStartParams"]["dashboard-host"] == "127.0.0.1"
    for pod in pods(spec):
        assert not {"hostNetwork", "volumes"} & pod.keys()
        for container in pod["containers"]:
            assert not {"env", "ports"} & container.keys()
            assert container["envFrom"] == [{"secretRef": {"name": "cnl-ray-storage"}}]


def test_the_ray_up_cluster_is_closed():
    config = load("aws")
    assert config["auth_mode"] == "token"
    assert re.findall(r"--dashboard-host=(\S+)", " ".join(config["head_start_ray_commands"])) == ["127.0.0.1"]
    assert "security_group" not in config["provider"] and "file_mounts" not in config
    assert all("IamInstanceProfile" in node["node_config"] for node in config["available_node_types"].values())


@pytest.mark.parametrize("path", sorted(CLUSTER.iterdir()), ids=lambda path: path.name)
def test_no_file_holds_a_secret_or_turns_authentication_off(path):
    text = path.read_text()
    assert not CREDENTIAL.search(text)
    assert set(re.findall(r"RAY_AUTH_MODE=(\w+)", text)) <= {"token"}


@pytest.mark.parametrize("line", ["AWS_SECRET_ACCESS_KEY: abc", "ENV HF_TOKEN=abc", "s3://me:abc@bucket/runs"])
def test_a_secret_is_caught(line):
    assert CREDENTIAL.search(line)


def test_only_gpu_workers_are_preemptible_and_they_scale_from_zero():
    for spec in map(cluster_spec, KUBERAY):
        head, worker = pods(spec)
        assert spec["enableInTreeAutoscaling"] and spec["workerGroupSpecs"][0]["minReplicas"] == 0
        assert "spot" in str(worker["nodeSelector"]) and "nvidia.com/gpu" in str(worker["containers"])
        assert "spot" not in str(head) and "gpu" not in str(head)
    nodes = load("aws")["available_node_types"]
    assert nodes["gpu"]["node_config"]["InstanceMarketOptions"] == {"MarketType": "spot"}
    assert nodes["gpu"]["min_workers"] == 0
    assert "InstanceMarketOptions" not in nodes["head"]["node_config"]


def test_the_rayjob_resumes_from_storage_and_fits_its_cluster():
    job = load("rayjob")["spec"]
    words = shlex.split(job["entrypoint"])
    settings = dict(word.split("=") for word in words if "=" in word)
    [workers] = job["rayClusterSpec"]["workerGroupSpecs"]
    gpus = (
        workers["maxReplicas"] * workers["template"]["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"]
    )
    assert words[:4] == ["bash", "jobs/resume.sh", "python", "jobs/augment.py"] and "\n" not in job["entrypoint"]
    assert words[words.index("--out") + 1].startswith("s3://")
    assert job["backoffLimit"] == 0 and job["shutdownAfterJobFinishes"]
    assert 0 < int(settings["resources.gpus"]) <= gpus
    assert "resources.train_workers" not in settings  # a fixed number would be refused when fewer spot nodes come


@pytest.mark.parametrize(("statuses", "attempts"), [("0", 1), ("2 0", 1), ("1 137 0", 3), ("1 2 0", 2), ("1 " * 9, 4)])
def test_a_fault_is_retried_and_a_refusal_is_not(statuses, attempts, tmp_path):
    job = 'echo >> attempts; statuses=($1); exit "${statuses[$(wc -l < attempts) - 1]}"'
    done = subprocess.run(["bash", ROOT / "jobs/resume.sh", "bash", "-c", job, "job", statuses], cwd=tmp_path)
    assert (tmp_path / "attempts").read_text() == "\n" * attempts
    assert done.returncode == int(statuses.split()[attempts - 1])


@pytest.mark.parametrize(
    ("given", "cuda", "faiss"),
    [({}, "cu126", "gpu"), ({"CUDA": "cu130"}, "cu130", "cpu"), ({"EXTRA": "cpu"}, "cu126", "cpu")],
)
def test_the_image_has_the_tested_torch_and_one_cuda(given, cuda, faiss):
    text = (CLUSTER / "Dockerfile").read_text()
    [tested] = re.findall(r"torch==[\d.]+", (ROOT / ".ci" / "run").read_text())
    [install] = re.findall(r"(?s)^RUN --mount[^\n]*\n(.*?)\n\n", text, re.MULTILINE)
    arguments = dict(re.findall(r"^ARG (\w+)=(.*)", text, re.MULTILINE)) | given
    shown = 'pip() { echo "$@"; }; cd() { :; }; ' + install
    first, second = subprocess.check_output(["/bin/sh", "-c", shown], env=arguments, text=True).splitlines()
    assert first == f"install {tested} --index-url https://download.pytorch.org/whl/{cuda}"
    assert second.startswith(f"install .[{faiss}] {tested} ")


def test_the_files_agree_on_the_image_and_on_ray():
    specs = [cluster_spec(name) for name in KUBERAY]
    images = {container["image"] for spec in specs for pod in pods(spec) for container in pod["containers"]}
    assert images == {load("aws")["docker"]["image"]}
    built = re.findall(r"^ARG RAY_VERSION=(\S+)", (CLUSTER / "Dockerfile").read_text(), re.MULTILINE)
    assert {spec["rayVersion"] for spec in specs} == set(built)


def test_the_image_is_built_from_the_package_alone():
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    assert rules[0] == "*"
    allowed = {rule[1:] for rule in rules if rule.startswith("!")}
    assert allowed == {"LICENSE", "README.md", "cnl_ray", "jobs", "pyproject.toml"}


# Runs Ray's real argument parser, then reports instead of starting a node.
REPORT_INSTEAD_OF_STARTING = """
import json, os, sys
from pathlib import Path

if sys.argv[0] == "-":
    from ray._private import services
    from ray.scripts import scripts

    def report(**options):
        dashboard = services.start_api_server()
        Path(os.environ["REPORT"]).write_text(json.dumps({
            "options": options, "cwd": os.getcwd(), "env": dict(os.environ), "dashboard": dashboard,
        }, default=str))

    services.start_api_server = lambda: {
        "skips_metadata": (Path.home() / "ray_bootstrap_config.yaml").exists(),
        "token": os.environ["RAY_AUTH_TOKEN_PATH"],
    }
    scripts.start.callback = report
"""


def test_the_local_head_is_closed_and_leaves_only_a_token_at_home(tmp_path):
    home, report = tmp_path / "home", tmp_path / "report.json"
    home.mkdir()
    (tmp_path / "sitecustomize.py").write_text(REPORT_INSTEAD_OF_STARTING)
    environment = {
        "HOME": str(home),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath]),
        "PYTHONPATH": str(tmp_path),
        "RAY_AUTH_MODE": "disabled",
        "REPORT": str(report),
    }
    command = [CLUSTER / "local-head.sh", "--num-cpus=3", "--dashboard-host=0.0.0.0"]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr

    seen, token = json.loads(report.read_text()), home / ".ray" / "auth_token"
    assert seen["options"].items() >= {"head": True, "block": True, "num_cpus": 3}.items()
    assert seen["options"]["dashboard_host"] == "127.0.0.1"
    assert seen["cwd"] == str(ROOT)
    assert seen["env"]["HOME"] == str(home) and seen["env"]["RAY_AUTH_MODE"] == "token"
    assert seen["env"]["RAY_USAGE_STATS_ENABLED"] == seen["env"]["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
    assert seen["dashboard"] == {"skips_metadata": True, "token": str(token)}
    assert [path for path in home.rglob("*") if path.is_file()] == [token]
    assert token.read_text().strip() not in done.stdout + done.stderr
