"""Peak memory and time of `fewseg segment` on a 20,000 x 20,000 RGB TIFF and on a 512 x 512 x 800 CT.

Each case is generated with one small labelled example, and the real command runs on it in a new process, plain and
with exports. The objects are large, so that few tiles and slices are encoded and the full-size arrays set the peak.
The exit status is 1 if a run fails or takes more than 4 GB. Needs Linux or macOS, and 1 GB of disk.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import nibabel
import numpy as np
import tifffile
from nibabel.openers import ImageOpener

from fewseg.types import Array

LIMIT_GB = 4
SIDE = 20_000
TILE = 1_000
CT_SHAPE = (512, 512, 800)
CT_SPACING = 0.7
DISCS = ((0.3, 0.3, 0.2), (0.7, 0.65, 0.24))
"""Row, column and radius, as shares of the picture's side."""


def discs(rows: range, columns: range, side: int) -> tuple[Array, Array]:
    """The pixels and labels of a part of a picture of red discs on green."""
    y, x = np.array(rows)[:, None] / side, np.array(columns) / side
    labels = np.any([(y - row) ** 2 + (x - column) ** 2 < radius**2 for row, column, radius in DISCS], axis=0)
    return np.array([(60, 130, 70), (200, 60, 50)], np.uint8)[labels.view(np.uint8)], labels.view(np.uint8)


def write_tiff_case(folder: Path) -> Path:
    for name, values in zip(("images", "masks"), discs(range(TILE), range(TILE), TILE), strict=True):
        tifffile.imwrite(folder / "examples" / name / "small.tif", values)
    spans = [range(start, start + 1024) for start in range(0, SIDE, 1024)]
    tiles = (discs(rows, columns, SIDE)[0] for rows in spans for columns in spans)
    path = folder / "large.tif"
    tifffile.imwrite(path, tiles, shape=(SIDE, SIDE, 3), dtype=np.uint8, tile=(1024, 1024), compression="zlib")
    return path


def body(shape: tuple[int, ...]) -> Iterator[tuple[Array, Array]]:
    """Hounsfield units and labels, slice by slice, of a trunk of fat with one large organ."""
    x, y = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    trunk = np.where((x / 0.9) ** 2 + (y / 0.7) ** 2 < 1, -90, -1000)
    for z in np.linspace(-1, 1, shape[2]):
        organ = ((x - 0.2) / 0.55) ** 2 + (y / 0.5) ** 2 + (z / 0.6) ** 2 < 1
        yield np.where(organ, 110, trunk).astype(np.int16), organ.view(np.uint8)


def write_ct_case(folder: Path) -> Path:
    coarser = (4, 4, 16)
    affine = np.diag([*np.multiply(CT_SPACING, coarser), 1])
    small = zip(*body(tuple(np.floor_divide(CT_SHAPE, coarser))), strict=True)
    for name, slices in zip(("images", "masks"), small, strict=True):
        nibabel.Nifti1Image(np.stack(slices, -1), affine).to_filename(folder / "examples" / name / "small.nii.gz")
    # Written slice by slice: on Linux, a child's peak starts from that of this process.
    header = nibabel.Nifti1Image(np.broadcast_to(np.int16(0), CT_SHAPE), np.diag([*[CT_SPACING] * 3, 1])).header
    path = folder / "large.nii.gz"
    with ImageOpener(str(path), "wb") as file:
        header.write_to(file)
        for voxels, _ in body(CT_SHAPE):
            file.write(voxels.tobytes("F"))
    return path


CASES = {
    "tiff": (write_tiff_case, ("coco", "confidence")),
    "ct": (write_ct_case, ("seg-nrrd", "confidence")),
}


def measure(command: list[str | Path]) -> tuple[int, float, float]:
    """The exit status, peak resident memory in GB, and seconds."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return os.waitstatus_to_exitcode(status), peak / 1e9, time.perf_counter() - start


def run_case(case: str, folder: Path) -> bool:
    """Print a line for each run, and say whether all were within the limit."""
    write, formats = CASES[case]
    for name in ("images", "masks"):
        (folder / "examples" / name).mkdir(parents=True)
    command: list[str | Path] = [sys.executable, "-m", "fewseg", "segment", write(folder), "--device", "cpu"]
    command += ["--examples", folder / "examples", "--no-cache"]
    passed = True
    for number, exports in enumerate(([], [f"--format={format}" for format in formats])):
        out = folder / f"out-{number}"
        status, peak, seconds = measure([*command, "--out", out, *exports])
        print(f"{' '.join([case, *exports])}: {peak:.2f} GB, {seconds:.0f} s, exit status {status}", flush=True)
        passed &= status == 0 and peak <= LIMIT_GB
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", choices=list(CASES), help="default: both")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the files and results")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = arguments.keep or Path(name)
        passed = [run_case(case, folder / case) for case in CASES if arguments.case in (None, case)]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
