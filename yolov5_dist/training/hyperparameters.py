"""A training recipe. The defaults are upstream's scratch-low, under upstream's names."""

from dataclasses import dataclass

from yolov5_dist.settings import setting
from yolov5_dist.training.settings import OptimizerName


@dataclass(frozen=True, kw_only=True)
class Hyperparameters:
    lr0: float = setting(0.01, help="Peak learning rate", gt=0)
    lrf: float = setting(0.01, help="Final learning rate as a share of lr0", ge=0)
    momentum: float = setting(0.937, help="SGD's and Muon's momentum, or Adam's first beta", ge=0, lt=1)
    weight_decay: float = setting(0.0005, help="Decay of the weights, at a batch of 64", ge=0)
    warmup_epochs: float = setting(3.0, help="Length of the warm-up", ge=0)
    warmup_momentum: float = setting(0.8, help="SGD's momentum at the start of the warm-up", ge=0, lt=1)
    warmup_bias_lr: float = setting(0.1, help="The biases' learning rate at the start of the warm-up", ge=0)
    box: float = setting(0.05, help="Gain of the box loss", ge=0)
    cls: float = setting(0.5, help="Gain of the class loss, at 80 classes", ge=0)
    cls_pw: float = setting(1.0, help="Weight of positive class targets", ge=0)
    obj: float = setting(1.0, help="Gain of the objectness loss, at size 640", ge=0)
    obj_pw: float = setting(1.0, help="Weight of positive objectness targets", ge=0)
    iou_t: float = setting(0.2, help="Accepted because hyp files hold it; it has no effect")
    anchor_t: float = setting(4.0, help="Largest ratio of sides between a box and its anchor", gt=1)
    anchors: float | None = setting(
        None, help="Fit this many anchors a level (rounded), if not 0", ge=0, le=32
    )
    fl_gamma: float = setting(0.0, help="Focal loss exponent", ge=0)
    hsv_h: float = setting(0.015, help="Range of the hue gain", ge=0, le=1)
    hsv_s: float = setting(0.7, help="Range of the saturation gain", ge=0, le=1)
    hsv_v: float = setting(0.4, help="Range of the value gain", ge=0, le=1)
    degrees: float = setting(0.0, help="Range of the rotation", ge=0, le=360)
    translate: float = setting(0.1, help="Range of the shift, as a share of the side", ge=0, le=1)
    scale: float = setting(0.5, help="Range of the zoom", ge=0, lt=1)
    shear: float = setting(0.0, help="Range of the shear in degrees", ge=0, lt=45)
    perspective: float = setting(0.0, help="Range of the perspective terms", ge=0, le=0.001)
    flipud: float = setting(0.0, help="Chance of a vertical flip", ge=0, le=1)
    fliplr: float = setting(0.5, help="Chance of a horizontal flip", ge=0, le=1)
    mosaic: float = setting(1.0, help="Chance of a mosaic of four images", ge=0, le=1)
    mixup: float = setting(0.0, help="Chance that a mosaic is blended with another", ge=0, le=1)
    copy_paste: float = setting(0.0, help="Has no effect: it needs polygons, which are not kept", ge=0, le=1)

    optimizer: OptimizerName = setting("SGD", help="Optimiser")
    head_lr: float = setting(1.0, help="Factor on the last layer's learning rate", ge=0)
    nominal_batch: int = setting(64, help="Gradients add up to this many images before a step", ge=1)
    warmup_steps: int = setting(100, help="Fewest batches of warm-up, but at most half of the run", ge=0)
    ema_steps: float = setting(
        2000.0, help="Steps over which the average's memory grows to its full length", gt=0
    )
    bn_momentum: float = setting(0.03, help="Share of each batch in BatchNorm's statistics", gt=0, le=1)
    mosaic_off: float = setting(0.0, help="Share of the run, at its end, without mosaics", ge=0, le=1)
    class_balance: float = setting(
        0.0, help="A box's loss counts by its class's rarity to this power", ge=0, le=1
    )
    start_size: float = setting(1.0, help="Image size at the start, as a share of the final one", gt=0, le=1)
    fixed_layers: int = setting(0, help="Leading layers that keep their weights and their statistics", ge=0)
    linear_color: bool = setting(False, help="Apply the HSV gains as one colour matrix, which is quicker")
