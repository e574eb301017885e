"""What is timed inside a Python process. Each imports what it needs, and leaves imports out of its `seconds`."""

import statistics
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import fewseg
from fewseg.formats.sources import find_sources


def timed(work: Callable[[], object]) -> dict[str, float]:
    start = time.perf_counter()
    work()
    return {"seconds": time.perf_counter() - start}


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    """After one untimed call."""
    work()
    return statistics.median(timed(work)["seconds"] for _ in range(repeats))


def _viewer():
    from fewseg.inference.engine import Engine

    return Engine(device="cpu", cache=False).viewer


def nothing() -> None:
    """For the cost of `import fewseg`."""


def compile_encoder() -> None:
    import numpy as np

    _viewer()._encoder(np.zeros((56, 56, 3), np.uint8))


def devices() -> dict[str, str | None]:
    import torch

    return {"cuda": torch.cuda.get_device_name() if torch.cuda.is_available() else None}


def bare_pass(repeats: int) -> dict[str, float]:
    """The encoder in timm, in fp32 at 448 pixels. The weights' values do not change its time, so they are random."""
    import timm
    import torch

    model, image = (
        timm.create_model("vit_small_patch14_dinov2.lvd142m", img_size=448).eval(),
        torch.randn(1, 3, 448, 448),
    )
    with torch.inference_mode():
        return {"seconds": median_seconds(lambda: model.forward_features(image), repeats)}


def own_encoder(task: str, photo: str, repeats: int) -> dict[str, float]:
    """On the grid that the task gives the photo."""
    import numpy as np

    from fewseg.formats.pictures import read_picture
    from fewseg.inference.planes import Plane
    from fewseg.nets.encoder import PATCH

    scale = fewseg.Segmenter.load(task, device="cpu")._fit.lesson.scale
    rows, columns = Plane.of(read_picture(find_sources([Path(photo)])[0])).tiling(scale).grid
    encoder, rgb = _viewer()._encoder, np.zeros((rows * PATCH, columns * PATCH, 3), np.uint8)
    return {"seconds": median_seconds(lambda: encoder(rgb), repeats)}


def fit(examples: str, quality: str) -> dict[str, float]:
    _viewer()
    return timed(lambda: fewseg.Segmenter.fit(examples, quality=quality, device="cpu"))


def predict(task: str, inputs: str) -> dict[str, float]:
    segmenter, sources = fewseg.Segmenter.load(task, device="cpu"), find_sources([Path(inputs)])
    return timed(lambda: sum(segmenter.predict(source.paths[0]).labels.size for source in sources))


def from_cold(task: str, photo: str) -> None:
    fewseg.Segmenter.load(task, device="cpu").predict(photo)


def jobs(task: str, inputs: str, out: str, count: int) -> dict[str, float]:
    _viewer()
    options = {"task": task, "device": "cpu", "cache": False}
    return timed(lambda: [fewseg.segment(inputs, out=Path(out, str(job)), **options) for job in range(count)])


def train(*arguments: object) -> dict[str, float]:
    """`fewseg train`, and the median time from one update of the weights to the next."""
    from torch.optim.optimizer import register_optimizer_step_post_hook

    from fewseg.cli import main

    updates: list[float] = []
    register_optimizer_step_post_hook(lambda *_: updates.append(time.perf_counter()))
    if status := main(["train", *map(str, arguments)]):
        raise SystemExit(status)
    return {"step": statistics.median(after - before for before, after in pairwise(updates))}


def agreement(first: str, second: str) -> dict[str, float]:
    """The percentage of pixels on which two output folders agree."""
    import numpy as np
    from PIL import Image

    masks = (
        (Image.open(path), Image.open(Path(second, "masks", path.name))) for path in Path(first, "masks").iterdir()
    )
    return {"percent": 100 * statistics.mean(float(np.equal(*pair).mean()) for pair in masks)}


def read(folder: str) -> dict[str, float]:
    from fewseg.formats.pictures import read_picture

    return {"seconds": median_seconds(lambda: read_picture(find_sources([Path(folder)])[0]), 1)}


def read_labels(path: str) -> dict[str, float]:
    from fewseg.formats.labels import read_examples

    return {"seconds": median_seconds(lambda: read_examples(Path(path)), 1)}


def export(name: str, inputs: str, out: str) -> dict[str, float]:
    """A true mask over a photo, or over a scan all that is bright. The export `mask` is the plain one."""
    import numpy as np
    from PIL import Image

    from fewseg.formats import exports, pictures

    [source] = find_sources([Path(inputs)])
    picture = pictures.read_picture(source)
    flat = len(picture.shape) == 2
    labels = np.array(Image.open(Path(inputs).parent / "mask.png")) if flat else (picture.voxels > 200).astype(np.uint8)
    prediction = fewseg.Prediction(labels, np.where(labels, 0.8, 0.9).astype(np.float16), {"thing": 1.0})

    def write() -> None:
        if name == "mask":
            pictures.write_mask(Path(out, "mask" + pictures.mask_suffix(source, picture)), labels, source, picture)
        else:
            exports.export(name, Path(out), source, picture, prediction, {1: "thing"})

    return {"seconds": median_seconds(write, 1)}


def report(examples: str, out: str, count: int) -> dict[str, float]:
    """Measuring and drawing so many masks, and the page."""
    import numpy as np

    from fewseg.formats.labels import read_examples
    from fewseg.outputs.measurements import Result, Scale, measure
    from fewseg.outputs.overlays import draw_overlay, encode_jpeg
    from fewseg.outputs.report import Report

    labelled = read_examples(Path(examples))
    item, classes, page = labelled.items[0], labelled.classes, Report()
    labels, presence = item.labels.astype(np.uint8), dict.fromkeys(classes.values(), 1.0)
    prediction = fewseg.Prediction(labels, np.ones(labels.shape, np.float16), presence)

    def write() -> None:
        for name in (f"{number}.jpg" for number in range(count)):
            Path(out, name).write_bytes(encode_jpeg(draw_overlay(item.picture, labels, classes)))
            page.add(Result(name, "done", tuple(each for each, _ in measure(prediction, classes, Scale())), name))
        page.write(Path(out, "report.html"), folder=Path(out), examples=labelled, expected_iou=None, facts={})

    return timed(write)
