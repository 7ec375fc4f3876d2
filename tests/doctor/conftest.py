import pytest

from cnl_ray.config import resolve
from cnl_ray.doctor.stand_ins import StandIns


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    return StandIns(resolve({"preset": "gpu"}), tmp_path_factory.mktemp("stand-ins"), true_size=False)
