import pytest

from tests.datasets.sources import BOX, boxes_of, voc, voc_files, yolo_files
from yolov5_dist.errors import InputError


def labelled(*names):
    return voc_files(range(4)) | {
        f"Annotations/{n}.xml": voc(BOX, (name, 1, 1, 9, 9)) for n, name in enumerate(names)
    }


def test_order_is_sorted_and_then_stable(make):
    assert make(labelled("zebra", "dog")).classes == ["cat", "dog", "zebra"]
    assert make(labelled("zebra", "ant")).classes == ["cat", "dog", "zebra", "ant"]


def test_a_names_file_gives_the_order(make):
    assert make(labelled("dog", "ant") | {"classes.txt": "dog\ncat\n"}).classes == ["dog", "cat", "ant"]


def test_names_that_differ_in_case_must_be_settled(make):
    with pytest.raises(InputError, match="'Cat' and 'cat' differ only in case"):
        make(labelled("Cat"))
    for settings in ({"rename": {"Cat": "cat"}}, {"names": ("cat",)}):
        version = make(**settings)
        assert (version.classes, boxes_of(version)["JPEGImages/0.jpg"][1][0]) == (["cat"], "cat")
    assert make(names=("cat", "Cat")).classes == ["cat", "Cat"]


def test_rename_ignore_and_names(make):
    make(labelled("dgo", "logo"))
    version = make(rename={"dgo": "dog"}, ignore=("logo",))
    assert version.classes == ["cat", "dog"]
    assert boxes_of(version)["JPEGImages/1.jpg"] == [BOX]
    assert make(names=("logo", "cat"), for_training=False, allow_shrink=True).findings == {"unknown-class": 1}
    with pytest.raises(InputError, match="Did you mean 'logo'"):
        make(ignore=("logos",))


def test_a_gbk_name_that_is_also_valid_utf8(make):
    files = {f"Annotations/{n}.xml": voc((name, *BOX[1:])).encode("gbk") for n, name in enumerate("猫狗猫狗")}
    assert make(voc_files(range(4)) | files).classes == ["狗", "猫"]


def test_classes_can_be_swapped(make):
    make(labelled("dog"))
    version = make(rename={"cat": "dog", "dog": "cat"})
    assert (version.classes, [box[0] for box in boxes_of(version)["JPEGImages/0.jpg"]]) == (
        ["cat", "dog"],
        ["dog", "cat"],
    )


@pytest.mark.parametrize(
    ("own", "given", "classes", "name"),
    [
        (None, (), ["0", "1"], "1"),
        (None, ("a", "b"), ["a", "b"], "b"),
        ("a\ndgo", ("a", "dog"), ["a", "dog"], "dog"),
        ("a\nb", ("b", "a"), ["b", "a"], "b"),
    ],
)
def test_class_numbers(make, own, given, classes, name):
    version = make(
        yolo_files(range(3), row="1 .5 .5 .2 .2") | ({"obj.names": own} if own else {}), names=given
    )
    assert (version.classes, boxes_of(version)["images/0.jpg"][0][0]) == (classes, name)


def test_names_may_be_a_file(make, tmp_path):
    for name in ("ant", "bee"):
        (tmp_path / "mine.txt").write_text(name, encoding="utf-8")
        assert make(yolo_files(range(3)), names=(str(tmp_path / "mine.txt"),)).classes == [name]


def test_a_very_rare_class_is_a_finding(make):
    many = {f"Annotations/{n}.xml": voc(*[("cat", x, 1, 50, 9) for x in range(20)]) for n in (1, 2)}
    assert make(labelled("dgo") | many).findings == {"rare-class": 1}
