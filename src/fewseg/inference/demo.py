"""`fewseg demo`: one quarter of a picture is labelled, by code, and fewseg finds the same in the other three.

The pictures lie in scikit-image's own wheel. Its documentation gives their sources and terms.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont
from scipy import ndimage
from skimage import color, data, filters

from fewseg.inference.folder import MASKS, OutFolder
from fewseg.inference.runner import Summary, segment
from fewseg.outputs.overlays import draw_overlay
from fewseg.types import Array, Image

_OVERVIEW = "overview.jpg"
_TILE = 340
_GAP = 10
_ARROW = 56
_MARGIN = 24
_HEADING = 40
_PAPER, _INK, _SOFT_INK = "#14171d", "#f1f3f6", "#9aa3b2"


@dataclass(frozen=True)
class Scene:
    """A picture, the quarter of it (0 to 3, in reading order) that is the example, and how to label that."""

    name: str
    title: str
    class_id: int
    picture: Callable[[], Array]
    example: int
    label: Callable[[Array], Array]

    def quarters(self) -> list[Array]:
        """The example, and then the inputs."""
        pixels = self.picture()
        height, width = len(pixels) // 2, pixels.shape[1] // 2
        quarters = [pixels[top : top + height, left : left + width] for top in (0, height) for left in (0, width)]
        return [quarters.pop(self.example), *quarters]


def _glands(pixels: Array) -> Array:
    """Where the brown stain is dense."""
    stained = filters.gaussian(color.rgb2hed(pixels)[..., 2], sigma=3) > 0.045
    return np.asarray(ndimage.binary_fill_holes(stained))


def _vessels(pixels: Array) -> Array:
    """Dark ridges in the green channel."""
    ridges = filters.sato(np.log1p(pixels[..., 1].astype(float)), sigmas=[1.5, 2.5])
    return np.asarray(filters.apply_hysteresis_threshold(ridges, 0.02, 0.05))


def _coins(pixels: Array) -> Array:
    """Six ellipses, by their boxes."""
    mask = Pillow.new("1", pixels.shape[::-1])
    boxes = [(22, 35, 66, 73), (81, 39, 119, 74), (132, 28, 178, 73)]
    boxes += [(25, 104, 66, 143), (84, 107, 121, 144), (134, 110, 172, 144)]
    for box in boxes:
        ImageDraw.Draw(mask).ellipse(box, fill=1)
    return np.asarray(mask)


SCENES = (
    Scene("vessel", "Vessels in a retina", 7, lambda: data.retina()[205:1205:2, 205:1205:2], 0, _vessels),
    Scene("gland", "Glands in stained tissue", 2, data.immunohistochemistry, 3, _glands),
    Scene("coin", "Coins from Pompeii", 3, lambda: data.coins()[:, :372], 0, _coins),
)


def run_demo(
    out: Path, *, overwrite: bool = False, progress: Callable[[int, int, int], None] | None = None
) -> tuple[Path, list[Summary]]:
    """Lay out each scene as a user would, segment it, and draw an overview. Returns its path and the summaries."""
    folder = OutFolder(out, overwrite=overwrite)
    summaries, rows = [], []
    with folder.claimed():
        for scene in SCENES:
            pictures = scene.quarters()
            labels = np.where(scene.label(pictures[0]), scene.class_id, 0).astype(np.uint8)
            inputs = {f"{number}.png": pixels for number, pixels in enumerate(pictures[1:], start=1)}
            files = {"examples/images/example.png": pictures[0], "examples/masks/example.png": labels}
            for name, pixels in (files | {f"inputs/{name}": pixels for name, pixels in inputs.items()}).items():
                with folder.writing(f"{scene.name}/{name}") as draft:
                    Pillow.fromarray(pixels).save(draft)
            with folder.writing(f"{scene.name}/examples/classes.json") as draft:
                draft.write_text(json.dumps({scene.class_id: scene.name}), "utf-8")

            home = out / scene.name
            results = home / "results"
            summaries.append(
                segment(
                    home / "inputs", examples=home / "examples", out=results, overwrite=overwrite, progress=progress
                )
            )
            masks = [labels, *(_read(results / MASKS / name) for name in inputs)]
            rows.append([_tile(pixels, mask, scene.class_id) for pixels, mask in zip(pictures, masks, strict=True)])
        with folder.writing(_OVERVIEW) as draft:
            _draw_overview(rows).save(draft, quality=90, subsampling=0)
    return out / _OVERVIEW, summaries


def _read(path: Path) -> Array:
    with Pillow.open(path) as image:
        return np.asarray(image)


def _tile(pixels: Array, mask: Array, class_id: int) -> Pillow.Image:
    """Drawn at twice the size, for smooth outlines."""
    return Pillow.fromarray(draw_overlay(Image(pixels), mask, [class_id], side=2 * _TILE)).reduce(2)


def _draw_overview(rows: list[list[Pillow.Image]]) -> Pillow.Image:
    """A row a scene: the example, an arrow, and the results."""
    lefts = [_MARGIN, *(_MARGIN + _TILE + _ARROW + column * (_TILE + _GAP) for column in range(3))]
    tops = np.cumsum([_MARGIN + _HEADING, *(row[0].height + _GAP for row in rows)]).tolist()
    page = Pillow.new("RGB", (lefts[-1] + _TILE + _MARGIN, tops[-1] - _GAP + _MARGIN), _PAPER)
    draw = ImageDraw.Draw(page)
    large, small = ImageFont.load_default(24), ImageFont.load_default(17)
    draw.text((lefts[0], _MARGIN), "One labelled example", _INK, large)
    draw.text((lefts[1], _MARGIN), "What fewseg finds in the rest", _INK, large)
    for scene, row, top in zip(SCENES, rows, tops, strict=False):
        for tile, left in zip(row, lefts, strict=True):
            page.paste(tile, (left, top))
        x, y = lefts[1] - _ARROW // 2, top + row[0].height // 2
        draw.line([(x - 6, y - 13), (x + 7, y), (x - 6, y + 13)], _SOFT_INK, width=4, joint="curve")
        draw.rectangle([lefts[0], top, lefts[0] + draw.textlength(scene.title, small) + 12, top + 26], _PAPER)
        draw.text((lefts[0], top + 2), scene.title, _INK, small)
    return page
