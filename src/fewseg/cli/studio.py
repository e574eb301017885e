"""The `studio` command."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from fewseg.cli.commands import DEFAULT_ENCODING, Encoding, Quality, parse_ignore_label


def studio(
    folder: Path,
    /,
    *,
    port: int | None = None,
    no_browser: bool = False,
    examples: Path | None = None,
    labels: Path | None = None,
    out: Path | None = None,
    quality: Quality = "fast",
    ignore_label: str = "auto",
    encoding: Encoding = DEFAULT_ENCODING,
) -> None:
    """Label, review and export a folder in your browser.

    Args:
        folder: Images or scans, with or without labels.
        port: On this machine only; 0 takes any free one. By default 8417, if it is free.
        no_browser: Only print the address.
        examples: Labels from elsewhere to start with, as for segment. They are copied.
        labels: Where to keep the labels. By default FOLDER/fewseg-labels.
        out: Where to export. By default FOLDER/fewseg-results.
        quality: best takes a second, closer look, and several times as long.
        ignore_label: The value that means unlabelled in labels that are copied: auto, none or a number.
    """
    from fewseg.studio.project import Options
    from fewseg.studio.serving import serve

    ignored = parse_ignore_label(ignore_label)
    options = Options(
        examples=examples, labels=labels, out=out, quality=quality, ignore_label=ignored, **encoding.options()
    )
    with suppress(KeyboardInterrupt):  # The ordinary way to stop.
        serve(folder, options, port=port, browser=not no_browser, announce=partial(print, flush=True))
