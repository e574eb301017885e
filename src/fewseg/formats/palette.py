"""The colour of each class, the same in masks, overlays and exports."""

import colorsys

# Saturated and light, so that they stand out on grey scans; neighbours differ in lightness as well as in hue.
_FIRST = (
    (255, 64, 96),
    (0, 190, 255),
    (255, 208, 0),
    (32, 208, 112),
    (168, 96, 255),
    (255, 136, 32),
    (96, 255, 224),
    (255, 128, 224),
    (176, 240, 48),
    (56, 96, 255),
    (255, 192, 160),
    (0, 144, 144),
)
_GOLDEN_RATIO = 0.6180339887498949


def class_colour(class_id: int) -> tuple[int, int, int]:
    """Red, green and blue in 0..255. Background is black, and no two ids up to 255 share a colour."""
    if class_id == 0:
        return (0, 0, 0)
    if class_id <= len(_FIRST):
        return _FIRST[class_id - 1]
    saturation, value = ((0.9, 0.8), (0.5, 1.0), (0.75, 0.95))[class_id % 3]
    red, green, blue = colorsys.hsv_to_rgb(class_id * _GOLDEN_RATIO % 1, saturation, value)
    return (round(red * 255), round(green * 255), round(blue * 255))
