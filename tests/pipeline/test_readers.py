from types import SimpleNamespace

import pytest

from yolov5_dist.errors import InputError
from yolov5_dist.pipeline.readers import FOLDER, datasets_being_read, reading_dataset
from yolov5_dist.storage import locate
from yolov5_dist.training.plan import RunFolder


@pytest.mark.parametrize("place", ["tmp_path", "bucket"])
def test_a_run_elsewhere_is_seen_until_it_fails_and_leaves_no_lease(place, request, tmp_path):
    storage = locate(request.getfixturevalue(place)) / "runs"
    plan = SimpleNamespace(folder=RunFolder(locate(tmp_path / "mine")), lineage={"dataset_version": "abc1"})
    with pytest.raises(KeyboardInterrupt), reading_dataset(plan, storage):
        seen = datasets_being_read(storage, tidy=True)
        raise KeyboardInterrupt
    assert seen == {"abc1"}
    assert list((storage / FOLDER).walk()) == []


def test_a_lease_that_cannot_be_written_keeps_its_message(tmp_path):
    (tmp_path / FOLDER).touch()
    plan = SimpleNamespace(folder=RunFolder(locate(tmp_path / "mine")), lineage={"dataset_version": "abc1"})
    with pytest.raises(InputError, match="Cannot write in"), reading_dataset(plan, locate(tmp_path)):
        pass
