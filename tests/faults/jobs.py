"""The job that the fault tests break."""

import shutil

from tests.faults.sandbox import wait_until
from tests.runs import copy_run
from tests.tiny import as_arguments, tiny_settings

# Small shards and long trainings, so that a fault finds some work finished and some not.
BREAKABLE = {"data__shard_size": 4, "training__checkpoint_seconds": 1, "tagger__epochs": 15, "generator__epochs": 12}


def job_arguments(models, out, **changes):
    settings = tiny_settings(models, **BREAKABLE | changes)
    return ["python", "jobs/augment.py", "--out", str(out), *as_arguments(settings)]


def augment(sandbox, models, out, **changes):
    return sandbox.start(*job_arguments(models, out, **changes))


def before_generation(unbroken, tmp_path):
    run = copy_run(unbroken[0], tmp_path)
    for folder in ("work/generate", "work/check", "work/score", "candidates", "silver"):
        shutil.rmtree(run / folder)
    return run


def kill_driver(sandbox, job, is_under_way):
    driver = job.process
    wait_until(is_under_way, job=job, pause=0.002)
    driver.kill()
    # Ray's two agents write nothing, and take a minute to see that their node is gone.
    wait_until(lambda: len(sandbox.processes()) == len(sandbox.processes("Agent")), 90)


def shard_times(run):
    return {shard: shard.stat().st_mtime_ns for shard in run.glob("**/[!.]*.parquet")}


def shards_in(folder):
    return list(folder.glob("[!.]*.parquet"))
