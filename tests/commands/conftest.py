import pytest


@pytest.fixture(autouse=True)
def on_the_local_ray(local_ray):
    """Else each job would start a Ray of its own."""
