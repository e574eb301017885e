import json
import subprocess
import sys
import time

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fewseg.errors import InputError
from fewseg.nets.checkpoint import Checkpoint
from fewseg.research.config import SHIPPED, load_config
from tests.jobs import contents, save
from tests.research import layouts

pytestmark = pytest.mark.usefixtures("random_backbones")

LAYOUTS = {"chaos": "chaos_nifti"}
SAVING_EVERY_STEP = """
import sys
from fewseg.cli import main
from fewseg.research import loop
loop._SECONDS_BETWEEN_SAVES = -1
sys.exit(main())
"""


@pytest.fixture
def skin(small, data):
    """The arguments of a quick run that has both phases, a bank, dropout and a trained encoder."""
    config = small("poissonseg-isic-cpu", network="dropout = 0.2", train="first_phase = 0.4", size=32)
    return ["train", config, "--data", data("isic"), "--steps", 10]


def weights(out):
    return (out / "model.safetensors").read_bytes()


@pytest.mark.parametrize("name", [name for name in SHIPPED if not name.startswith("default")])
def test_every_config_trains_and_is_scored_through_the_command(command, small, data, tmp_path, name):
    kind = load_config(name).data.name
    given = (small(name, size=32), "--data", data(LAYOUTS.get(kind, kind)))

    assert command("train", *given, "--out", tmp_path / "run", "--steps", 2)[0] == 0
    status, *_ = command(
        "evaluate", *given, "--checkpoint", tmp_path / "run", "--episodes", 1, "--json", tmp_path / "s"
    )

    scores = json.loads((tmp_path / "s").read_text())
    assert status == 0
    assert all(0 <= scores[each] <= 100 for each in ("miou", "fb_iou", "dice"))
    assert scores["method"] == name.split("-")[0]


@pytest.mark.parametrize("after", [3, 4, 7, 10])
def test_a_run_interrupted_in_or_between_its_phases_ends_with_the_same_weights(
    command, skin, interrupt, tmp_path, after
):
    command(*skin, "--out", tmp_path / "whole")
    with interrupt(after=after):
        assert command(*skin, "--out", tmp_path / "broken", "--no-cache")[0] == 130

    status, _, err = command(*skin, "--out", tmp_path / "broken")

    assert (status, f"Resuming after step {after}." in err) == (0, True)
    assert weights(tmp_path / "broken") == weights(tmp_path / "whole")


def test_a_killed_process_resumes_to_the_same_weights_and_logs_each_step_once(command, skin, tmp_path):
    arguments = [*map(str, skin[:-1]), "40", "--out"]
    command(*arguments, tmp_path / "whole")
    out = tmp_path / "killed"
    with subprocess.Popen([sys.executable, "-c", SAVING_EVERY_STEP, *arguments, out]) as process:
        while process.poll() is None and not (out / "state.safetensors").exists():
            time.sleep(0.01)
        time.sleep(0.1)
        process.kill()
    assert not (out / "model.safetensors").exists()
    time.sleep(1)  # TensorBoard orders its files by the second in which each began.

    assert command(*arguments, out)[0] == 0

    assert weights(out) == weights(tmp_path / "whole")
    assert {path.name for path in out.iterdir()} - {".lock"} == {"model.safetensors", "logs"}
    events = EventAccumulator(str(out / "logs")).Reload()
    assert [each.step for phase in ("pretraining", "online") for each in events.Scalars(f"{phase}/loss")] == [
        *range(1, 41)
    ]
    rates = [each.value for each in events.Scalars("online/rate")]
    assert rates == pytest.approx([rates[0] * (1 - step / 24) ** 0.9 for step in range(24)])


def test_two_processes_train_the_weights_that_one_does(command, small, data, tmp_path):
    config = small("poissonseg-isic-cpu", network="dropout = 0.0", train='optimiser = "sgd"\nrate = 0.5', size=32)
    arguments = ["train", str(config), "--data", str(data("isic")), "--steps", "4", "--out"]
    command(*arguments, tmp_path / "one")
    command(*arguments[:-2], "1", "--out", tmp_path / "start")

    both = subprocess.run(
        [sys.executable, "-m", "fewseg", *arguments, tmp_path / "two", "--processes", "2"],
        capture_output=True,
        text=True,
    )

    assert (both.returncode, both.stdout.count("Checkpoint:")) == (0, 1), both.stderr
    start, one, two = (load_file(tmp_path / name / "model.safetensors") for name in ("start", "one", "two"))
    moved, apart = (sum((one[name] - other[name]).abs().sum() for name in one) for other in (start, two))
    assert apart < moved / 100


@pytest.mark.parametrize("name", ["mlfcg-coco-cpu", "poissonseg-isic-cpu"])
def test_mixed_precision_follows_full_precision(command, small, data, tmp_path, name):
    config = small(name, train='optimiser = "sgd"\nrate = 0.1', size=32)
    given = ("train", config, "--data", data(load_config(name).data.name), "--steps", 2)
    for precision in ("32", "bf16"):
        assert command(*given, "--out", tmp_path / precision, "--precision", precision)[0] == 0
    full, mixed = (load_file(tmp_path / each / "model.safetensors") for each in ("32", "bf16"))

    torch.testing.assert_close(mixed, full, atol=0.02, rtol=0)
    assert any(not torch.equal(mixed[name], full[name]) for name in full)


def test_a_finished_or_unfinished_run_is_never_replaced_by_another(command, skin, interrupt, tmp_path):
    out = tmp_path / "run"
    with interrupt(after=2):
        command(*skin, "--out", out)
    for _ in ("unfinished", "finished"):
        before = contents(out)
        status, _, err = command(*skin, "--out", out, "--seed", 1, "--fold", 2)
        assert (status, "differs from this one in: fold, seed" in err, contents(out)) == (2, True, before)
        assert command(*skin, "--out", out)[0] == 0
    assert "already finished" in command(*skin, "--out", out)[2]
    assert Checkpoint(out).card.classes == ("bcc", "bkl", "df", "nv", "vasc")


def test_a_damaged_picture_is_passed_over_and_changed_masks_are_another_run(command, small, tmp_path):
    data = layouts.plain(tmp_path / "data", classes=1, each=4)
    (data / "images/1-2.png").write_bytes(b"no picture")
    arguments = ("train", small("mlfcg-coco-cpu", size=32), "--data", data, "--fold", "none", "--steps", 4)

    status, _, err = command(*arguments, "--out", tmp_path / "run")
    assert (status, err.count("1-2.png"), "Training goes on" in err) == (0, 1, True)

    save(data / "masks/1-0.png", layouts.photo(1, 1)[1])
    assert "differs from this one in: pictures" in command(*arguments, "--out", tmp_path / "run")[2]


def test_a_run_that_diverges_stops_and_leaves_no_checkpoint(command, small, data, tmp_path):
    config = small("mlfcg-coco-cpu", train="rate = 1e30", size=32)
    status, _, err = command("train", config, "--data", data("coco"), "--out", tmp_path / "run", "--steps", 5)
    assert (status, "Lower the config's rate" in err, (tmp_path / "run/model.safetensors").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('base = "mlfcg-pascal"\n[network]\nwidht = 3', r"widht: Extra inputs"),
        ('base = "mlfcg-pascal"\n[train]\nbatch = 0', r"train\.batch: Input should be greater than 0"),
        ('base = "mlfcg-pascal"\n[train]\nrate = 0,5', "line 3"),
        ('base = "mine.toml"', "itself as its base"),
        ('base = "mlfcg"', "There is no config 'mlfcg'.*mlfcg-pascal-cpu"),
        ("", "network: Field required"),
    ],
)
def test_a_faulty_config_is_explained(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_config(str(tmp_path / "mine.toml"))


def test_a_config_from_notepad_overrides_its_base(tmp_path):
    (tmp_path / "mine.toml").write_text('base = "mlfcg-coco"\r\n[train]\r\nsteps = 7\r\n', encoding="utf-8-sig")
    config = load_config(str(tmp_path / "mine.toml"))
    assert (config.train.steps, config.train.epochs, config.train.batch, config.network.size) == (7, None, 8, 641)
