import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolov5_dist.training.hyperparameters import Hyperparameters
from yolov5_dist.training.sampling import Sampler
from yolov5_dist.training.schedule import Schedule


def schedule(images=1600, batch_size=16, epochs=100, cosine=False, **hyp):
    return Schedule(
        hyp=Hyperparameters(**hyp), epochs=epochs, images=images, batch_size=batch_size, cosine=cosine
    )


def test_rates_warm_up_and_fall():
    line, cosine = schedule(), schedule(cosine=True)
    assert line.rates(0) == (0, 0.1, 0.8)
    assert line.rates(300) == pytest.approx((0.009703, 0.009703, 0.937))
    assert line.rates(10_000).weights == pytest.approx(0.0001)
    assert cosine.rates(5000) == pytest.approx(line.rates(5000))
    assert cosine.rates(2500).weights == pytest.approx(0.00855, abs=1e-5)


def test_warm_up_never_outlasts_a_short_run():
    assert schedule(images=32, epochs=5).warmth(5) == 1


def test_gradients_add_up_to_the_nominal_batch_within_an_epoch():
    run = schedule(images=160)
    assert [run.takes_step(500, pending) for pending in (1, 3, 4)] == [False, False, True]
    assert run.takes_step(0, 1) and run.takes_step(509, 1)


@given(st.integers(1, 60), st.integers(1, 20), st.booleans(), st.integers(0, 9))
def test_an_epoch_holds_every_image_in_full_batches(images, batch_size, rect, seed):
    sizes = np.random.default_rng(seed).integers(1, 900, (images, 2))
    run = schedule(images, batch_size)
    sampler = Sampler(schedule=run, sizes=sizes, side=320, stride=32, seed=seed, rect=rect, multi_scale=True)
    numbers = range(run.epoch_batches, 2 * run.epoch_batches)
    drawn = [sampler.images(number) for number in numbers]
    assert {len(batch) for batch in drawn} == {batch_size}
    assert set(np.concatenate(drawn)) == set(range(images))
    assert all(side % 32 == 0 and 64 <= side <= 480 for number in numbers for side in sampler.shape(number))


def test_rect_batches_follow_their_images_shape():
    sizes = np.array([[640, 320], [300, 600]] * 4)
    sampler = Sampler(schedule=schedule(8, 4), sizes=sizes, side=320, stride=32, seed=0, rect=True)
    assert {sampler.shape(0), sampler.shape(1)} == {(160, 320), (320, 160)}
