import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.datasets.sources import BOX, encoded, photo, pixels, splits_of, voc, voc_files
from yolov5_dist.datasets.folders import TEST, VAL
from yolov5_dist.datasets.splitting import draw, groups_of
from yolov5_dist.errors import InputError


def counts(version):
    return [split["images"] for split in version.splits.values()]


def test_copies_and_look_alikes_are_drawn_together(make):
    files = voc_files(range(20), "a", "a")
    for n in range(20):
        files |= {
            f"b/{n}.jpg": photo(n) if n % 2 else encoded(pixels(n), comment="saved again"),
            f"b/{n}.xml": voc(BOX),
        }
    version = make(files)
    splits = splits_of(version)
    assert counts(version) == [32, 4, 4]
    assert all(splits[f"a/{n}.jpg"] == splits[f"b/{n}.jpg"] for n in range(20))
    assert version.findings == {"duplicate-image": 10}


def test_group_by(make):
    splits = splits_of(make(voc_files(range(10, 50)), group_by=r"/(\d)"))
    assert len({(image[11], split) for image, split in splits.items()}) == 4
    assert "val" in splits.values()
    for pattern, message in (("(", "not a regular expression"), ("clip", "matches no image")):
        with pytest.raises(InputError, match=message):
            make(group_by=pattern)


def test_a_late_group_by_moves_nothing_and_says_so(make):
    first, second = make(voc_files(range(10, 50))), make(group_by=r"/(\d)")
    assert second.id == first.id and second.findings["split-group"] > 0


def test_images_that_all_look_alike_are_still_split(make):
    version = make(
        voc_files(range(10)) | {f"JPEGImages/{n}.jpg": photo(0, comment=str(n)) for n in range(10)}
    )
    assert counts(version) == [8, 1, 1]
    assert "similar-across-splits" in version.findings


def test_a_copy_of_a_holdout_image_leaves_train(make):
    files = voc_files(range(4), "train", "train") | voc_files([3, 4], "Validation", "Validation")
    version = make(files | voc_files([0], "test", "test") | voc_files([9], "extra", "extra"))
    assert [image for image, split in sorted(splits_of(version).items()) if split == "train"] == [
        "train/1.jpg",
        "train/2.jpg",
    ]
    assert version.findings == {"leaked-image": 2, "unlisted-image": 1}


def test_a_val_equal_to_train_is_drawn_and_stays(make):
    def lists(count):
        return dict.fromkeys(["splits/train.txt", "splits/val.txt"], "\n".join(map(str, range(count))))

    first = make(voc_files(range(20)) | lists(20))
    second = make(voc_files(range(20, 30)) | lists(30))
    assert (counts(first), counts(second)) == ([18, 2, 0], [27, 3, 0])
    assert splits_of(first).items() <= splits_of(second).items()


def test_a_source_with_only_val_can_be_scored_but_not_trained_on(make):
    assert counts(make(voc_files(range(3), "val", "val"), for_training=False)) == [0, 3, 0]
    with pytest.raises(InputError, match="train split has no boxes"):
        make()


def drawn(contents, ties, kept):
    groups = groups_of(contents, [ties])
    return draw(groups, kept, np.zeros_like(kept), np.ones(len(kept), bool), (VAL, TEST))


@given(st.lists(st.tuples(st.integers(1, 99), st.integers(0, 200)), min_size=1, max_size=60), st.randoms())
def test_a_draw_depends_on_content_alone_and_keeps_groups(rows, random):
    contents, ties = np.array(rows, np.uint64).T
    nothing = np.zeros(len(rows), np.uint8)
    splits = drawn(contents, ties, nothing)
    order = random.sample(range(len(rows)), len(rows))
    assert (drawn(contents[order], ties[order], nothing) == splits[order]).all()
    for keys in (contents, ties):
        assert all(len(set(splits[keys == key])) == 1 for key in set(keys) - {0})


def test_holdouts_stop_at_20000():
    contents, nothing = np.arange(1, 250_001, dtype=np.uint64), np.zeros(250_000, np.uint8)
    assert np.bincount(drawn(contents, nothing, nothing))[[VAL, TEST]].tolist() == [20_000, 20_000]
