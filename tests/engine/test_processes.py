from cnl_ray.engine import processes
from cnl_ray.engine.processes import progress_bar, worker_runtime
from cnl_ray.engine.resources import Workers
from tests.faults.sandbox import wait_until


def test_a_users_own_tuning_reaches_the_workers(monkeypatch):
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=0")
    monkeypatch.delenv("MALLOC_ARENA_MAX", raising=False)
    environment = worker_runtime(Workers(1, 2, 0))["env_vars"]
    assert environment["GLIBC_TUNABLES"] == "glibc.malloc.hugetlb=0"
    assert environment["MALLOC_ARENA_MAX"] == "1"


def test_a_bar_shows_life_without_progress_and_takes_no_pace_from_restored_work(capsys):
    with progress_bar("train voters", 2, "model", restored=1.5) as bar:
        bar.last_print_t -= 60
        bar.start_t -= 60
        bar.update(0)
        assert "1.5/2 models [01:00, ? left]" in capsys.readouterr().err
        bar.update(0.25)
    assert "1.75/2 models [01:00, 01:00 left]" in capsys.readouterr().err


def test_a_waiting_driver_shows_its_bar_again_or_else_says_that_it_works(monkeypatch, capsys, caplog):
    caplog.set_level("INFO")
    monkeypatch.setattr(processes, "_PULSE_SECONDS", 0.02)
    with progress_bar("write", 2, "shard"), processes.signs_of_life():
        capsys.readouterr()
        wait_until(lambda: "0/2 shards" in capsys.readouterr().err, 20)
    assert not caplog.text
    with processes.signs_of_life():
        wait_until(lambda: "Still working, after 00:" in caplog.text, 20)
