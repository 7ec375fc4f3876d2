from cnl_ray.engine.processes import worker_runtime
from cnl_ray.engine.resources import Workers


def test_a_users_own_tuning_reaches_the_workers(monkeypatch):
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=0")
    monkeypatch.delenv("MALLOC_ARENA_MAX", raising=False)
    environment = worker_runtime(Workers(1, 2, 0))["env_vars"]
    assert environment["GLIBC_TUNABLES"] == "glibc.malloc.hugetlb=0"
    assert environment["MALLOC_ARENA_MAX"] == "1"
