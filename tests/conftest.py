import pytest


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    from tests.tiny import build_models  # imports torch, which many tests do without

    return build_models(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def writer_model(models):
    from tests.tiny import build_writer

    return str(build_writer(models / "llama", models / "roberta"))
