import os
import re
import signal
from pathlib import Path

import pytest

from cnl_ray import InputError, JobError
from cnl_ray.engine.spread import as_tasks, spread

pytestmark = pytest.mark.usefixtures("local_ray")


def test_many_items_go_to_other_processes_and_come_back_in_order():
    numbers, processes = zip(*spread(lambda number: (number, os.getpid()), range(20)), strict=True)
    assert numbers == tuple(range(20))
    assert os.getpid() not in processes
    assert list(spread(lambda _: os.getpid(), [0])) == [os.getpid()]


def test_an_error_for_the_user_arrives_as_it_is():
    def refuse(number):
        raise InputError(f"shard {number} is damaged.")

    with pytest.raises(InputError, match=r"^shard 0 is damaged\.$"):
        list(spread(refuse, range(2)))


def test_a_worker_that_dies_is_told_by_its_cause_and_its_log(capsys):
    with pytest.raises(JobError, match=r"Ray lost a worker \(WorkerCrashedError\)") as caught:
        list(as_tasks(lambda _: os.kill(os.getpid(), signal.SIGSEGV), [0], 1, max_retries=0))
    log = Path(re.search(r"Its log is (\S+)", str(caught.value))[1])
    assert any("SIGSEGV" in file.read_text() for file in log.parent.glob(log.name))
    assert " I " in (log.parent / "raylet.out").read_text()  # Ray's own log is not hushed
    assert not capsys.readouterr().out
