import pytest

from tests.datasets.sources import prepared, write


@pytest.fixture
def source(tmp_path):
    return tmp_path / "données 数据"


@pytest.fixture
def storage(tmp_path):
    return tmp_path / "storage"


@pytest.fixture
def make(source, storage):
    """Adds files to the source, prepares it, and gives the version."""
    return lambda files=None, **settings: prepared(write(source, files or {}), storage, **settings).version
