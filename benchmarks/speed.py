"""Time a whole `fewseg segment` against a bare fp32 forward pass of its encoder, a photo.

The command runs in a new process with an empty feature cache, so its time includes start-up, the fit, decoding, all
outputs and the report. The encoder is compiled for this CPU once per machine: an untimed run on one other photo does
that first, and its time is printed too. Run this on an idle machine.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import timm
import torch

from fewseg.formats.sources import find_sources

ENCODER = "vit_small_patch14_dinov2.lvd142m"
SIDE = 448
PASSES = 20


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    fields = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    bf16 = "" if not fields else ", with bf16" if "bf16" in fields.get("flags", "") else ", without bf16"
    return f"{fields.get('model name', platform.processor())}, {os.cpu_count()} cores{bf16}"


def forward_seconds(passes: int) -> float:
    """The median pass. The weights' values do not change its time, so they are left random."""
    model = timm.create_model(ENCODER, img_size=SIDE).eval()
    image = torch.randn(1, 3, SIDE, SIDE)
    seconds = []
    with torch.inference_mode():
        model.forward_features(image)
        for _ in range(passes):
            start = time.perf_counter()
            model.forward_features(image)
            seconds.append(time.perf_counter() - start)
    return sorted(seconds)[passes // 2]


def command_seconds(photos: list[Path], *, examples: Path, out: Path, cache: Path, quality: str) -> float:
    environment = {**os.environ, "FEWSEG_CACHE_DIR": str(cache)}
    fewseg = [sys.executable, "-m", "fewseg"]
    subprocess.run([*fewseg, "cache", "clear"], env=environment, check=True, stdout=subprocess.DEVNULL)
    inputs = out.with_name(f"{out.name}-inputs")
    inputs.mkdir()
    for number, photo in enumerate(photos):
        shutil.copyfile(photo, inputs / f"{number}{photo.suffix}")
    command = [
        *fewseg,
        "segment",
        inputs,
        "--examples",
        examples,
        "--out",
        out,
        "--device",
        "cpu",
        "--quality",
        quality,
    ]
    start = time.perf_counter()
    subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of more than --count photos")
    parser.add_argument("--examples", type=Path, required=True, help="as for fewseg segment")
    parser.add_argument("--count", type=int, default=200, help="default: %(default)s")
    parser.add_argument("--quality", default="fast", help="default: %(default)s")
    arguments = parser.parse_args()
    count = arguments.count
    photos = [source.paths[0] for source in find_sources([arguments.photos])]
    if len(photos) <= count:
        parser.error(f"{arguments.photos} holds {len(photos)} photos; more than {count} are needed")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shared = {"examples": arguments.examples, "cache": folder / "cache", "quality": arguments.quality}
        first = command_seconds(photos[-1:], out=folder / "first", **shared)
        bare = forward_seconds(min(PASSES, count))
        whole = command_seconds(photos[:count], out=folder / "timed", **shared)

    print(f"CPU: {cpu_name()}")
    print(f"First run on a machine, one photo: {first:.1f} s")
    print(f"Bare fp32 forward pass at {SIDE} px: {bare:.3f} s a photo")
    print(f"Whole command on {count} photos: {whole:.1f} s, {whole / count:.3f} s a photo")
    print(f"Ratio: {bare * count / whole:.2f}")


if __name__ == "__main__":
    main()
