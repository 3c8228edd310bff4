import dataclasses

from hypothesis import given
from hypothesis import strategies as st

from yolov5_dist.settings import parse
from yolov5_dist.training.hyperparameters import Hyperparameters
from yolov5_dist.training.recipes import Scope, choose_recipe
from yolov5_dist.training.settings import TrainSettings


def recipe(settings=None, **scope):
    usual = {"images": 300, "boxes": 900, "classes": 3, "batch_size": 16, "pretrained": True}
    return choose_recipe(settings or TrainSettings(), Scope(**usual | scope))


def test_auto_is_the_published_recipe_on_a_large_dataset():
    assert recipe(images=118_000) == Hyperparameters()
    assert recipe(batch_size=8).nominal_batch == 8
    assert recipe(TrainSettings(optimizer="SGD")).optimizer == "SGD"


def test_the_rate_rises_with_what_there_is_to_learn():
    assert (
        recipe(boxes=300, classes=1).lr0
        < recipe().lr0
        < recipe(boxes=9000).lr0
        < recipe(pretrained=False).lr0
    )


@given(
    st.integers(1, 19_999),
    st.integers(0, 10**6),
    st.integers(1, 2000),
    st.integers(1, 512),
    st.integers(1, 5000),
    st.booleans(),
)
def test_every_auto_recipe_is_a_valid_hyp_file(images, boxes, classes, batch_size, epochs, pretrained):
    hyp = recipe(
        TrainSettings(epochs=epochs),
        images=images,
        boxes=boxes,
        classes=classes,
        batch_size=batch_size,
        pretrained=pretrained,
    )
    assert parse(Hyperparameters, dataclasses.asdict(hyp)) == hyp
