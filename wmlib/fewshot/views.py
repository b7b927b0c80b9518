"""Several views of one picture, whose features are averaged.

They are crops, and none is mirrored: b and d, or left and right, may be your classes.
"""

from torch import Tensor
from torch.nn.functional import interpolate

CROP = 27 / 32  # of each side
# Where each crop lies, down and across. The first view is the whole picture.
_PLACES = ((0, 0), (1, 1), (0.5, 0.5), (0, 1), (1, 0))
MAX_VIEWS = 1 + len(_PLACES)


def view(images: Tensor, number: int) -> Tensor:
    """One view of `(pictures, colours, size, size)` images, at their own size."""
    if number == 0:
        return images
    size = images.shape[-1]
    side = round(CROP * size)
    top, left = (round(place * (size - side)) for place in _PLACES[number - 1])
    crop = images[..., top : top + side, left : left + side]
    return interpolate(crop, size, mode="bicubic").clamp(0, 1)
