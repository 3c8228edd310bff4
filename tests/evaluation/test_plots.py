import numpy as np
import pytest

from yolov5_dist.boxes import Labels
from yolov5_dist.evaluation.matching import score_image
from yolov5_dist.images import decode
from yolov5_dist.reports import drawing_text
from yolov5_dist.reports.drawing import class_colour, contact_sheet, draw_boxes
from yolov5_dist.reports.evaluation_plots import evaluation_plots, grouped_classes

BLANK = np.zeros((100, 200, 3), np.uint8)


def captioned(text):
    return draw_boxes(BLANK, np.array([[20.0, 40, 90, 80]]), [1], [text])


def test_a_box_is_drawn_in_its_place_on_a_copy():
    picture = captioned("")
    rows, columns = np.nonzero(picture.any(axis=2))
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (20, 40, 90, 80)
    assert tuple(picture[40, 50]) == class_colour(1) and not BLANK.any()


@pytest.mark.parametrize(("first", "second"), ["жщ", "γλ", "猫犬"])
def test_letters_of_other_scripts_are_not_drawn_as_equal_boxes(first, second):
    if not drawing_text.font_for(first):
        pytest.skip("this machine has no font for the script")
    assert not np.array_equal(captioned(first), captioned(second))


def test_a_name_that_no_font_has_becomes_its_number():
    assert drawing_text.legible("\U00016a40", 7) == "class 7"


def test_captions_stay_inside_tiny_pictures():
    picture = draw_boxes(BLANK[:3, :5], np.array([[-9.0, -9, 99, 99]]), [0], ["long " * 99])
    assert picture.shape == (3, 5, 3) and picture.any()


def test_a_contact_sheet_is_bounded():
    assert contact_sheet([BLANK] * 3).shape == (204, 404, 3)
    assert max(contact_sheet([np.zeros((4000, 3000, 3), np.uint8), BLANK]).shape) < 2600


def test_plots_of_a_thousand_classes_stay_small():
    boxes, classes = (
        np.tile([0.0, 0, 9, 9], (10, 1)) + 20 * np.arange(10)[:, None],
        np.arange(1000).reshape(100, 10),
    )
    images = [
        score_image(boxes, np.linspace(0.9, 0.1, 10), row, Labels(boxes, row, 0 * row)) for row in classes
    ]
    plots = evaluation_plots(images, [f"$\\kind_{number}$" for number in range(1000)])
    assert len(plots) == 3 and all(max(decode(content).shape) < 1600 for content in plots.values())
    assert evaluation_plots([], ["a"]) == {}


def test_rare_classes_are_summed_in_the_confusion_matrix():
    pairs = np.repeat(np.arange(40), np.arange(40))[:, None] * [1, 1]
    groups, names = grouped_classes(pairs, [str(number) for number in range(40)])
    assert (names[0], names[-1], groups[10], groups[9]) == ("10", "9 other classes", 0, 30)
