"""The commands. Each imports what it needs when it runs, which keeps `--help` quick."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from cyclopts import App, Parameter

from fewseg.cli.printing import awaiting, counted, expectation, progress_bar, say
from fewseg.errors import InputError

Quality: TypeAlias = Literal["fast", "best"]

app = App(
    name="fewseg",
    help="Label a few images or scan slices; get masks for all the rest.",
    help_format="plaintext",
    default_parameter=Parameter(negative=(), json_list=False),
    suppress_keyboard_interrupt=False,
)
cache_app = App(name="cache", help="Show or empty the cache of image features.", sort_key=6)
app.command(cache_app)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Encoding:
    """How pictures are read and encoded.

    Args:
        channels: One to three channels to use, counted from 0, such as 0,2. Needed past three; applies to RGB too.
        device: auto, cpu, cuda or mps.
        no_cache: Keep no image features on disk.
    """

    channels: str | None = None
    device: str = "auto"
    no_cache: bool = False

    def options(self) -> dict[str, Any]:
        try:
            channels = None if self.channels is None else [int(each) for each in self.channels.split(",")]
        except ValueError:
            raise InputError(f"--channels is {self.channels!r}. Give numbers from 0 with commas, as in 0,2.") from None
        return {"channels": channels, "device": self.device, "cache": not self.no_cache}


DEFAULT_ENCODING = Encoding()


def parse_ignore_label(text: str) -> int | Literal["none", "auto"]:
    match text:
        case "none" | "auto":
            return text
        case _ if text.isdecimal():
            return int(text)
    raise InputError(f"--ignore-label is {text!r}. Give a mask value, such as 255, or none.")


@app.command(sort_key=0)
def demo(*, out: Path = Path("fewseg-demo"), overwrite: bool = False) -> int:
    """See it work on a few public-domain pictures.

    Args:
        out: The folder for the demo's examples, inputs and results.
        overwrite: Replace files there that were edited.
    """
    from fewseg.inference.demo import run_demo

    with progress_bar() as progress:
        overview, summaries = run_demo(out, overwrite=overwrite, progress=progress)
    print(f"Overview: {overview}", *(f"Report: {summary.report}" for summary in summaries), sep="\n")
    return 1 if any(summary.failed for summary in summaries) else 0


@app.command(sort_key=1)
def segment(
    inputs: list[Path],
    /,
    *,
    out: Path,
    examples: Path | None = None,
    task: Path | None = None,
    formats: Annotated[list[str] | None, Parameter(name="--format")] = None,
    overwrite: bool = False,
    sensitivity: float = 0.5,
    pixel_size: float | None = None,
    quality: Quality | None = None,
    model: Path | None = None,
    unlabelled: str = "inputs",
    ignore_label: str = "auto",
    shard: str | None = None,
    ray: str | None = None,
    encoding: Encoding = DEFAULT_ENCODING,
) -> int:
    """Write a mask for each input, with measurements and a report.

    Run again, it does only what is left or has changed.

    Args:
        inputs: Images, scans, and folders of them.
        out: The folder for the results.
        examples: Labelled images: a folder with images/ and masks/, or what a labelling tool saved.
        task: A file from `fewseg fit`, in place of --examples.
        formats: Also write coco, yolo, labelme, seg-nrrd, dicom-seg or confidence. May be repeated.
        overwrite: Replace files in --out that were edited or that fewseg did not write.
        sensitivity: Between 0 and 1. Higher marks more: fewer misses, more false alarms.
        pixel_size: Millimetres across a pixel, for areas in mm².
        quality: By default fast, or what the task was fitted with.
        model: A checkpoint's folder from `fewseg train`, in place of the default model.
        unlabelled: Where to sample unlabelled pictures to learn from: inputs, none or a path.
        ignore_label: The mask value that means unlabelled: auto, none or a number.
        shard: I/N, with I counted from 0: do one job's share of the inputs. The last job to end merges them all.
        ray: Work on a Ray cluster: its head's HOST:PORT, auto for this machine's, or local to start one.
    """
    from fewseg.inference import runner

    with progress_bar() as progress:
        summary = runner.segment(
            inputs,
            out=out,
            examples=examples,
            task=task,
            quality=quality,
            model=model,
            formats=formats or (),
            overwrite=overwrite,
            sensitivity=sensitivity,
            pixel_size=pixel_size,
            unlabelled=unlabelled,
            ignore_label=parse_ignore_label(ignore_label),
            shard=shard,
            ray=ray,
            progress=progress,
            **encoding.options(),
        )
    reused = f" ({len(summary.reused):,} from an earlier run)" if summary.reused else ""
    failed = f", {len(summary.failed):,} failed" if summary.failed else ""
    print(f"{counted(len(summary.done), 'input')} done{reused}{failed}. {expectation(summary.expected_iou)}")
    print(awaiting(summary.awaited) if summary.awaited else f"Report: {summary.report}")
    return 1 if summary.failed else 0


@app.command(sort_key=2)
def fit(
    *,
    examples: Path,
    out: Path,
    quality: Quality | None = None,
    model: Path | None = None,
    unlabelled: str = "none",
    ignore_label: str = "auto",
    encoding: Encoding = DEFAULT_ENCODING,
) -> None:
    """Learn from examples, and save a task for `fewseg segment --task`.

    Args:
        examples: Labelled images: a folder with images/ and masks/, or what a labelling tool saved.
        out: The .fewseg file to write. It holds the example images themselves.
        quality: By default fast. best takes a second, closer look, and several times as long.
        model: A checkpoint's folder from `fewseg train`, in place of the default model.
        unlabelled: Where to sample unlabelled pictures to learn from: none or a path.
        ignore_label: The mask value that means unlabelled: auto, none or a number.
    """
    from fewseg.inference.segmenter import Segmenter

    segmenter = Segmenter.fit(
        examples,
        unlabelled=unlabelled,
        quality=quality,
        model=model,
        ignore_label=parse_ignore_label(ignore_label),
        **encoding.options(),
    )
    segmenter.save(out)
    print(f"Saved {out}, which holds the example images. {expectation(segmenter.expected_iou)}")


@app.command(sort_key=3)
def suggest(
    inputs: list[Path], /, *, count: Annotated[int, Parameter(name="-n")] = 5, encoding: Encoding = DEFAULT_ENCODING
) -> None:
    """Name the most useful images to label, best first.

    Args:
        inputs: Images, scans, and folders of them.
        count: How many to name.
    """
    from fewseg.inference.suggest import suggest

    print(*suggest(inputs, count=count, **encoding.options()), sep="\n")


@app.command(sort_key=4)
def score(predicted: Path, truth: Path, /, *, ignore_label: str = "auto") -> int:
    """Compare masks with the truth, by IoU and Dice.

    Args:
        predicted: An output folder, a folder of masks, or one mask.
        truth: The true masks, under the same names.
        ignore_label: The value in the truth that means unlabelled: auto, none or a number.
    """
    from fewseg.inference.scoring import score_folders

    scores = score_folders(predicted, truth, ignore_label=parse_ignore_label(ignore_label))
    for name in scores.missing:
        say(f"{name} has no predicted mask, and is left out.", style="red")
    rows = [(each.name, each.iou, each.dice) for each in (*scores.classes, scores.mean)]
    width = max(len("class"), *(len(name) for name, _, _ in rows))
    print(f"{'class':<{width}}    IoU   Dice")
    for name, iou, dice in rows:
        print(f"{name:<{width}}  {100 * iou:5.1f}  {100 * dice:5.1f}")
    say(f"In percent, over {counted(scores.files, 'file')}.")
    return 1 if scores.missing else 0


@app.command(sort_key=5)
def download(*, quality: Quality | None = None, model: Path | None = None) -> None:
    """Fetch the weights, for a machine that goes offline.

    Args:
        quality: Whose weights to fetch. By default fast.
        model: A checkpoint's folder, whose backbone to fetch.
    """
    from fewseg.inference.engines import model_folder, open_engine

    open_engine(quality=quality or "fast", model=model_folder(model, quality))
    chosen = f"--model {model}" if model else f"--quality {quality or 'fast'}"
    print(f"The weights for {chosen} are on this machine.")


@cache_app.command
def info() -> None:
    """Show where the cache is, and how full."""
    from fewseg.inference.cache import FeatureCache

    state = FeatureCache().info()
    print(f"{state.folder}: {counted(state.entries, 'file')}, {state.bytes / 1e9:.2f} of {state.limit / 1e9:g} GB")


@cache_app.command
def clear() -> None:
    """Delete the cached features. Weights and results stay."""
    from fewseg.inference.cache import FeatureCache

    FeatureCache().clear()
    print("The cache is empty.")
