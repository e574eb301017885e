"""What is measured. A first run has no features in the cache; a row marked "cached" has all of them."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.speed import inputs
from benchmarks.speed.bench import Bench, Cost, FailedError, beyond_avx2

CLI, PYTHON = "command", "Python"
_AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
_LABELS = (
    *("labelme/semantic_segmentation", "yolo_seg", "roboflow_coco", "cvat_segmask", "cvat_xml_masks"),
    *("kvasir", "magnetic_tile"),
)
_MOST_GB = 4


def _examples(bench: Bench, count: int = 1, *, skip: int = 0) -> Path:
    return inputs.copy(inputs.lesions(bench.data)[0][skip : skip + count], bench.new())


def _photos(bench: Bench, count: int) -> Path:
    return inputs.copy(inputs.lesions(bench.data)[1][:count], bench.new()) / "images"


def _fit(bench: Bench, examples: Path) -> Cost:
    task = bench.new() / "task.fewseg"
    cost = bench.command("fit", "--examples", examples, "--out", task, "--device", "cpu", "--quality", bench.quality)
    return replace(cost, facts={"task": task})


def _first_run(bench: Bench, folder: Path, *arguments: object, device: str = "cpu") -> Cost:
    bench.cool()
    return bench.segment(folder, *arguments, device=device)


def _bare_pass(bench: Bench, what: str) -> float:
    return bench.row(what, "timm", "448 pixels", bench.call("probes:bare_pass", bench.sizes(1)[1])).seconds


def _from_task(bench: Bench, what: str, unit: str, examples: Path, folders: dict[int, Path]) -> None:
    bench.cool()
    task = bench.row(f"{what}: fit", CLI, "examples: 1", _fit(bench, examples)).facts["task"]
    bench.rows(what, CLI, unit, folders, lambda size: _first_run(bench, folders[size], "--task", task))
    size = max(folders)
    bench.row(f"{what}, cached", PYTHON, f"{unit}: {size}", bench.call("probes:predict", task, folders[size]))


def _made(bench: Bench, maker: str, source: object, *arguments: object) -> Path:
    bench.call(f"inputs:{maker}", source, folder := bench.new(), *arguments)
    return folder


def _encode(bench: Bench, count: int) -> None:
    """Put so many photos' features in the cache."""
    bench.command("suggest", _photos(bench, count), "--device", "cpu")


def start(bench: Bench) -> None:
    """Start-up, the first run on a machine, and one photo from a saved task."""
    bench.row("`--help`", CLI, "", bench.command("--help"))
    bench.row("`import fewseg`", PYTHON, "", bench.call("probes:nothing"))
    [photo], fresh = _photos(bench, 1).iterdir(), not bench.cache.exists()
    first = bench.segment(photo, "--examples", _examples(bench))
    bench.row("First run on a machine" if fresh else "Fit and segment", CLI, "photos: 1", first)
    task = first.facts["out"] / "task.fewseg"
    runs = sorted((_first_run(bench, photo, "--task", task) for _ in range(3)), key=lambda cost: cost.seconds)
    median = bench.row("From a saved task", CLI, "photos: 1", runs[1])
    bench.cool()
    bench.row("From a saved task, with imports", PYTHON, "photos: 1", bench.call("probes:from_cold", task, photo))
    bench.verdict("One photo from a saved task in a new process, seconds", "under 3", median.seconds)


def folder(bench: Bench) -> None:
    """A folder of photos beside the bare encoder, and the same folder again with other examples."""
    few, many = sizes = bench.sizes(20)
    photos, examples = {count: _photos(bench, count) for count in sizes}, _examples(bench)
    bare = _bare_pass(bench, "Bare fp32 pass")
    small, large = bench.rows(
        "Segment", CLI, "photos", sizes, lambda n: _first_run(bench, photos[n], "--examples", examples)
    )
    task = large.facts["out"] / "task.fewseg"
    again = bench.segment(photos[many], "--examples", _examples(bench, skip=1))
    bench.row("Again, with another example", CLI, f"photos: {many}", again)
    bench.rows("Predict, cached", PYTHON, "photos", sizes, lambda n: bench.call("probes:predict", task, photos[n]))
    own = bench.row(
        "Own encoder", PYTHON, "photos: 1", bench.call("probes:own_encoder", task, min(photos[few].iterdir()), few)
    )
    each = large.seconds / many
    bench.verdict("Times faster a photo than the bare fp32 pass", "2.5, with bf16 or VNNI", bare / each)
    bench.verdict("Time a photo over that of fewseg's own encoder", "", each / own.seconds)
    bench.verdict("Times faster again with another example", "3", large.seconds / again.seconds)
    bench.verdict(f"Time for {many} photos over that for {few}", "10 at most", large.seconds / small.seconds)
    bench.verdict(f"Memory for {many} photos over that for {few}", "about 1", large.gigabytes / small.gigabytes)


def avx2(bench: Bench) -> None:
    """The first run again, with both runtimes held to AVX2."""
    figure, goal = "Times faster than the bare pass, both held to AVX2", "1"
    if not (later := beyond_avx2()):
        reason = "this CPU has nothing beyond AVX2, so it is the unlimited figure"
        return bench.verdict(figure, goal, f"Not run: {'no AVX2 found' if later is None else reason}")
    held, count = replace(bench, limits=_AVX2), bench.sizes(20)[1]
    bare = _bare_pass(held, "Bare fp32 pass, held to AVX2")
    cost = _first_run(held, _photos(held, count), "--examples", _examples(held))
    held.row("Segment, held to AVX2", CLI, f"photos: {count}", cost)
    bench.verdict(figure, goal, bare * count / cost.seconds)


def gpu(bench: Bench) -> None:
    """Images a second with CUDA, and how well its masks match the CPU's."""
    if not (name := bench.call("probes:devices").facts["cuda"]):
        return bench.verdict("Images a second on a GPU", "", "Not run: there is no CUDA device")
    few, many = sizes = bench.sizes(20)
    photos, given = {count: _photos(bench, count) for count in sizes}, ("--examples", _examples(bench))
    small, large = bench.rows(name, CLI, "photos", sizes, lambda n: _first_run(bench, photos[n], *given, device="cuda"))
    same = bench.call("probes:agreement", small.facts["out"], bench.segment(photos[few], *given).facts["out"])
    bench.verdict(f"Images a second on {name}, whole command", "", many / large.seconds)
    bench.verdict("The same without start-up and fit", "", (many - few) / (large.seconds - small.seconds))
    bench.verdict("Percent of pixels as on the CPU", "", same.facts["percent"])


def suggest(bench: Bench) -> None:
    """Which photos to label."""
    sizes = bench.sizes(20)
    _encode(bench, sizes[1])
    command = partial(bench.command, "suggest", "--device", "cpu")
    bench.rows("Suggest, cached", CLI, "photos", sizes, lambda count: command(_photos(bench, count)))


def studio(bench: Bench) -> None:
    """From a stroke to its mask in Chromium, and from an accept to new predictions."""
    from benchmarks.speed.studio import session

    sizes, before = (6, 8) if bench.quick else bench.sizes(10), {}
    _encode(bench, sizes[1])
    for count in sizes:
        costs = session(bench, inputs.lesions(bench.data)[1][:count], strokes=count == sizes[1])
        for what, cost in costs.items():
            bench.row(what, "studio", f"photos: {count}", cost, before.get(what))
        before = costs
    slowest = max(cost.seconds for what, cost in before.items() if what.endswith("all"))
    bench.verdict(f"The studio's slowest refresh of {sizes[1]} photos, seconds", "under 5", slowest)


def jobs(bench: Bench) -> None:
    """Many calls of `fewseg.segment` in one process."""
    given = _fit(bench, _examples(bench)).facts["task"], _photos(bench, 1)

    def run(count: int) -> Cost:
        return bench.call("probes:jobs", *given, bench.new(), count)

    few, many = bench.rows("`fewseg.segment` of one photo", PYTHON, "calls", bench.sizes(2), run)
    bench.verdict("Memory after ten times as many calls of `fewseg.segment`", "about 1", many.gigabytes / few.gigabytes)


def fit(bench: Bench) -> None:
    """A fit of 1, 5 and 50 examples."""
    folders = {count: _examples(bench, count) for count in ((1, 2) if bench.quick else (1, 5, 50))}

    def first(count: int) -> Cost:
        bench.cool()
        return _fit(bench, folders[count])

    bench.rows("Fit", CLI, "examples", folders, first)
    most = max(folders)
    bench.row("Fit, cached", PYTHON, f"examples: {most}", bench.call("probes:fit", folders[most], bench.quality))


def classes(bench: Bench) -> None:
    """The same photos and examples, labelled with one class and with 20."""
    (shown, others), count = inputs.twenty_classes(bench.data), bench.sizes(10)[1]
    shown = shown[:1] if bench.quick else shown
    photos = inputs.copy(others[:count], bench.new()) / "images"
    examples = {1: inputs.copy(shown, bench.new(), only=inputs.PERSON), 20: inputs.copy(shown, bench.new())}
    what = f"Segment {count} photos from {len(shown)} examples"
    one, twenty = bench.rows(
        what, CLI, "classes", examples, lambda n: _first_run(bench, photos, "--examples", examples[n])
    )
    bench.verdict("Time for 20 classes over that for one", "2 at most", twenty.seconds / one.seconds)


def jpegs(bench: Bench) -> None:
    """JPEGs of 24 megapixels."""
    (shown, others), width = inputs.lesions(bench.data), 1500 if bench.quick else 6000
    folders = {count: _made(bench, "enlarge", others[:count], width, False) / "images" for count in bench.sizes(1)}
    _from_task(bench, "24-megapixel JPEGs", "photos", _made(bench, "enlarge", shown[:1], width, True), folders)


def tiles(bench: Bench) -> None:
    """Mosaics of road photos, whose cracks take tiles."""
    roads = inputs.pairs(bench.data / "cracks")
    shapes = {4: 2} if bench.quick else {4: 2, 40: 5}
    folders = {
        count: _made(bench, "mosaic", roads[4 : 4 + count], columns) / "images" for count, columns in shapes.items()
    }
    _from_task(bench, "A tiled mosaic", "photos in it", _made(bench, "mosaic", roads[:4], 2), folders)


def scans(bench: Bench) -> None:
    """An MRI scan with four organs."""
    example, (scan, _), *_ = inputs.pairs(bench.data / "chaos_t2")
    examples = inputs.copy([example], bench.new())
    if bench.quick:
        for part, path in zip(("images", "masks"), example, strict=True):
            (_made(bench, "middle_slices", path, 5) / "scan.nii.gz").replace(examples / part / path.name)
    folders = {share: _made(bench, "middle_slices", scan, share) for share in ((5,) if bench.quick else (10, 100))}
    _from_task(bench, "An MRI scan", "percent of its slices", examples, folders)


def _formats(bench: Bench) -> dict[int, Path]:
    folders = {millions: bench.work / f"formats-{millions}" for millions in ((1,) if bench.quick else (1, 10))}
    for millions, path in folders.items():
        if not path.exists():
            _made(bench, "in_each_format", bench.data, millions).rename(path)
    return folders


def readers(bench: Bench) -> None:
    """Each format of pictures, and what labelling tools save."""
    folders = _formats(bench)
    for name in (*inputs.PHOTOS, *inputs.SCANS, "dcm"):
        bench.rows(
            f"Read .{name}",
            PYTHON,
            "megapixels",
            folders,
            lambda n, at=name: bench.call("probes:read", folders[n] / at),
        )
    for name in _LABELS:
        bench.row("Read examples", PYTHON, name, bench.call("probes:read_labels", bench.data / "formats" / name))


def exports(bench: Bench) -> None:
    """Masks, and each `--format`."""
    folders = _formats(bench)
    of_photos = [(name, "jpg") for name in ("mask", "coco", "yolo", "labelme", "confidence")]
    for name, kind in (*of_photos, ("mask", "nii.gz"), ("seg-nrrd", "nii.gz"), ("dicom-seg", "dcm")):

        def run(size: int, name: str = name, kind: str = kind) -> Cost:
            return bench.call("probes:export", name, folders[size] / kind, bench.new())

        bench.rows(f"Write {name} of .{kind}", PYTHON, "megapixels", folders, run)


def report(bench: Bench) -> None:
    """Measurements, overlays and the page."""
    run = partial(bench.call, "probes:report", _examples(bench), bench.new())
    bench.rows("Measurements, overlays and report", PYTHON, "photos", bench.sizes(20), run)


def training(bench: Bench) -> None:
    """A training step of each paper's recipe for a CPU."""
    for config, data in (("mlfcg-pascal-cpu", "voc2007"), ("poissonseg-chaos-cpu", "chaos_t2")):

        def run(steps: int, config: str = config, data: str = data) -> Cost:
            given = ("--data", bench.data / data, "--out", bench.new(), "--device", "cpu", "--no-cache")
            return bench.call("probes:train", config, *given, "--steps", steps)

        *_, cost = bench.rows(f"Train `{config}`", CLI, "steps", (3,) if bench.quick else bench.sizes(2), run)
        bench.row(f"A step of `{config}`", CLI, "the median", replace(cost, seconds=cost.facts["step"]))


def libraries(bench: Bench) -> None:
    """Fuzzy c-means and Poisson learning beside scikit-fuzzy and graphlearning."""
    for name, probe, points in (("Fuzzy c-means", "fuzzy", 3600), ("Poisson learning", "poisson", 2560)):
        sizes = (points // 10,) if bench.quick else (points // 10, points)
        *_, cost = bench.rows(name, PYTHON, "points", sizes, partial(bench.call, f"libraries:{probe}"))
        for rival, seconds in cost.facts["rivals"].items():
            bench.verdict(f"{name}: times faster than {rival}", "3", seconds / cost.seconds)
        bench.verdict(f"{name}: largest relative difference", "under 1e-3", f"{cost.facts['difference']:.0e}")
        if not cost.facts["difference"] < 1e-3:
            raise FailedError(f"{name} differs from the library's.")


def limits(bench: Bench) -> None:
    """A 20,000 x 20,000 TIFF and a 512 x 512 x 800 CT. It takes minutes, and 1 GB of disk."""
    for case, name, export in (("tiff", "large.tif", "coco"), ("ct", "large.nii.gz", "seg-nrrd")):
        bench.call(f"huge:write_{case}_case", made := bench.new())
        for formats in ((), (export, "confidence")):
            given = ("--examples", made / "examples", "--no-cache", *(f"--format={each}" for each in formats))
            cost = bench.row(", ".join([f"Segment `{name}`", *formats]), CLI, "", bench.segment(made / name, *given))
            if cost.gigabytes > _MOST_GB:
                raise FailedError(f"{name} took more than {_MOST_GB} GB.")
