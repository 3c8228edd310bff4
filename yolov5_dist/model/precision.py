"""Where a network runs, and in which number format."""

import torch

from yolov5_dist.errors import InputError


def choose_device(text: str | None) -> torch.device:
    """`cpu`, `mps`, `cuda`, `cuda:1` or `1`. By default the first GPU, else the CPU."""
    name = (text or "").strip().lower()
    if not name:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if name == "cpu" or (name == "mps" and torch.backends.mps.is_available()):
        return torch.device(name)
    number = "0" if name == "cuda" else name.removeprefix("cuda:")
    gpus = torch.cuda.device_count()
    if number.isdecimal() and int(number) < gpus:
        return torch.device("cuda", int(number))
    choices = ", ".join(["cpu", *map(str, range(gpus))])
    raise InputError(f"This machine has no device '{text}'. Give --device one of: {choices}.")


def autocast_dtype(device: torch.device) -> torch.dtype | None:
    """The 16-bit format that this hardware runs faster than float32, if it has one."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    # Without these instructions bfloat16 is emulated, and slower. Every CPU with AMX has them too.
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native and torch.backends.mkldnn.is_available() else None
