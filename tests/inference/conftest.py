import pytest

from tests.model.small import eager_weights


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    return eager_weights(tmp_path_factory.mktemp("weights") / "best.safetensors", ["猫", "../dog"])
