"""The files that cover all of a run's inputs: the tables, the folder-wide exports, `run.json` and the report."""

import platform
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version

from fewseg.formats.exports import FOLDER_FILES, finish
from fewseg.formats.sources import Source
from fewseg.inference.batch import Outcome
from fewseg.inference.folder import OutFolder
from fewseg.inference.ledger import Ledger
from fewseg.inference.recipe import Recipe
from fewseg.outputs.report import Report
from fewseg.outputs.tables import OBJECT_COLUMNS, RESULT_COLUMNS, open_text, result_rows, write_rows

REPORT = "report.html"
_RESULTS = "results.csv"
_OBJECTS = "objects.csv"
_RUN = "run.json"


def gathered_files(formats: Sequence[str]) -> list[str]:
    return [_RESULTS, _OBJECTS, _RUN, REPORT, *(name for format, name in FOLDER_FILES.items() if format in formats)]


def gathered_formats(folder: OutFolder, formats: Sequence[str]) -> list[str]:
    """Those with a file for the whole folder: also an earlier run's, or it would keep that run's outdated masks."""
    return [format for format, name in FOLDER_FILES.items() if format in formats or folder.is_ours(name)]


def gather(
    folder: OutFolder,
    recipe: Recipe,
    sources: Sequence[Source],
    outcomes: Iterable[Outcome],
    *,
    formats: Sequence[str],
    expected_iou: float | None,
    model: Mapping[str, str],
) -> Report:
    """Write the files from each source's outcome, in order. `model` is what the engine says of itself."""
    task = recipe.task
    report = _write_tables(folder, outcomes)
    for format in gathered_formats(folder, formats):
        with folder.writing(FOLDER_FILES[format]) as draft:
            finish(format, draft, sources, task.examples.classes)

    facts = {"fewseg": version("fewseg"), "quality": "a trained model" if task.model else task.quality, **model}
    record = {  # What it takes to repeat a run. Nothing in it comes from a file's header.
        **facts,
        "fingerprint": task.fingerprint,
        "versions": {"python": platform.python_version(), "torch": version("torch"), "numpy": version("numpy")},
        "settings": {**recipe.settings, "formats": recipe.formats},
        "examples": [item.name for item in task.examples.items],
        "classes": dict(task.examples.classes),
        "expected_iou": expected_iou,
        "done": len(sources) - report.failed,
        "failed": report.failed,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    folder.write_json(_RUN, record)
    with folder.writing(REPORT) as draft:
        report.write(draft, folder=folder.root, examples=task.examples, expected_iou=expected_iou, facts=facts)
    return report


def _write_tables(folder: OutFolder, outcomes: Iterable[Outcome]) -> Report:
    report, ledger = Report(), Ledger(folder.root)
    with (
        folder.writing(_RESULTS) as results_draft,
        folder.writing(_OBJECTS) as objects_draft,
        open_text(results_draft, "w") as results,
        open_text(objects_draft, "w") as objects,
    ):
        write_rows(results, [RESULT_COLUMNS])
        write_rows(objects, [OBJECT_COLUMNS])
        for outcome in outcomes:
            report.add(outcome.result)
            write_rows(results, result_rows(outcome.result))
            if outcome.result.status != "failed":
                ledger.copy_objects(outcome.source, objects)
    return report
