import pytest

from yolov5_dist.words import counted


@pytest.mark.parametrize(
    ("count", "noun", "text"),
    [
        (0, "image", "0 images"),
        (1, "class", "1 class"),
        (2, "class", "2 classes"),
        (2, "batch", "2 batches"),
        (2, "epoch", "2 epochs"),
        (1200, "box", "1,200 boxes"),
    ],
)
def test_nouns_agree_with_their_counts(count, noun, text):
    assert counted(count, noun) == text
