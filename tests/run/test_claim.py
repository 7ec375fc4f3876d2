import itertools
import json
import subprocess
import sys
import time

import pytest
from pyarrow import fs

from cnl_ray.core.errors import InputError, JobError
from cnl_ray.files import Location
from cnl_ray.run.claim import CLAIM_FILE, Claim

ELSEWHERE = json.dumps({"owner": "other", "host": "another machine", "pid": 1, "beat": 0}).encode()


def test_a_second_job_is_refused_while_the_first_lives(tmp_path):
    folder = Location.parse(tmp_path)
    with Claim(folder) as first:
        with pytest.raises(InputError, match="another job is working"), Claim(folder, lapse_seconds=20):
            pass
        first.confirm()
    assert list(tmp_path.iterdir()) == []


def test_a_live_claim_that_looks_missing_for_a_moment_is_not_taken(tmp_path):
    class LikeGcs(fs.LocalFileSystem):
        is_replaced = itertools.cycle([True, False])

        def open_input_file(self, path):
            if next(self.is_replaced):
                raise FileNotFoundError(path)
            return super().open_input_file(path)

    with Claim(Location.parse(tmp_path)) as first:
        with pytest.raises(InputError, match="another job is working"), Claim(Location(LikeGcs(), str(tmp_path))):
            pass
        first.confirm()


@pytest.mark.parametrize("left", [ELSEWHERE, b"", b"\xff\x80 damaged"])
def test_a_claim_that_nobody_renews_lapses(tmp_path, left):
    (tmp_path / CLAIM_FILE).write_bytes(left)
    with Claim(Location.parse(tmp_path), lapse_seconds=0.1) as claim:
        claim.confirm()
        assert (tmp_path / CLAIM_FILE).read_bytes() != left


def test_a_dead_job_on_this_machine_is_not_waited_for(tmp_path):
    with Claim(Location.parse(tmp_path)):
        record = json.loads((tmp_path / CLAIM_FILE).read_bytes())
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        pass
    (tmp_path / CLAIM_FILE).write_text(json.dumps(record | {"pid": ended.pid}))
    started = time.monotonic()
    with Claim(Location.parse(tmp_path), lapse_seconds=20):
        assert time.monotonic() - started < 15


def test_a_job_that_lost_its_folder_stops_and_leaves_the_new_claim(tmp_path):
    with pytest.raises(JobError, match="took this folder over"), Claim(Location.parse(tmp_path)) as claim:
        (tmp_path / CLAIM_FILE).write_bytes(ELSEWHERE)
        claim.confirm()
    assert (tmp_path / CLAIM_FILE).read_bytes() == ELSEWHERE
