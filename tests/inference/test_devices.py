"""What other hardware does differently: more cores, and a GPU, checked without one and on one where there is."""

import gc
import multiprocessing
import pickle
import weakref
from functools import cache

import nibabel
import numpy as np
import PIL.Image
import pytest
import torch

import fewseg
from fewseg.inference.engine import Engine
from fewseg.inference.planes import Cutout, Plane
from fewseg.inference.scale import Scale
from fewseg.nets import encoder
from fewseg.nets.default import DefaultModel
from fewseg.nets.runtimes import TorchRuntime
from fewseg.types import ExampleSet, Image, LabelMap, Volume
from tests.second_device import DEVICE, SecondDevice

SMALL = Scale(8, 8)


def scene(seed, width=112):
    """Two bars, each of its own class and colour, on noise."""
    rng = np.random.default_rng(seed)
    labels, (top, left) = np.zeros((112, width), np.int16), rng.integers(5, 25, 2)
    labels[top : top + 30, left : left + 70], labels[top + 50 : top + 80, left : left + 50] = 1, 2
    colours = np.array([(110, 110, 110), (200, 40, 40), (40, 60, 200)])[labels]
    return LabelMap(str(seed), Image((colours + rng.integers(30, size=colours.shape)).astype(np.uint8)), labels)


EXAMPLES = ExampleSet((scene(0),), {1: "red", 2: "blue"})
backbone = cache(encoder._backbone)


@pytest.fixture(autouse=True)
def few_patches(monkeypatch):
    monkeypatch.setattr("fewseg.inference.learning.choose_scale", lambda *_: SMALL)


@pytest.fixture
def on_torch(monkeypatch):
    """Engines then run torch in batches of `size`, with memory for `room` pictures. Gives the batches that fitted."""

    def use(size, room=99):
        batches = []

        class Cramped(torch.nn.Module):
            def forward(self, patches, positions):
                if len(patches) > room:
                    raise torch.OutOfMemoryError
                batches.append(len(patches))
                return backbone(encoder.Weights(encoder.DINO))(patches, positions)

        runtime = TorchRuntime(Cramped, torch.device("cpu"))
        runtime.batch = size
        monkeypatch.setattr(encoder.Encoder, "runtime", runtime)
        return batches

    return use


def test_slices_give_the_same_masks_alone_in_batches_and_after_running_out_of_memory(on_torch):
    engine, stack = Engine(device="cpu", cache=False), Volume(np.stack([scene(n).picture.pixels for n in range(1, 6)]))
    on_torch(1)
    fit = engine.fit(EXAMPLES)
    alone = engine.predict(fit, stack).labels
    assert (alone == np.stack([scene(n).labels for n in range(1, 6)])).mean() > 0.95
    for room, expected in ((4, [4, 1]), (3, [2, 2, 1])):
        batches = on_torch(4, room)
        assert (engine.predict(fit, stack).labels == alone).mean() > 0.9999
        assert batches == expected
    on_torch(4, room=0)
    with pytest.raises(torch.OutOfMemoryError):
        engine.predict(fit, stack)


def test_a_run_encodes_photos_of_one_size_together_and_each_once(on_torch, tmp_path):
    for seed, width in enumerate((112, 150, 112, 112, 112), 1):
        PIL.Image.fromarray(scene(seed, width).picture.pixels).save(tmp_path / f"{seed}.png")
    photos, example = sorted(tmp_path.iterdir()), fewseg.Example(scene(0).picture, scene(0).labels)
    masks = []
    for size, expected in ((1, [1] * 6), (4, [1, 3, 1, 1])):
        batches, out = on_torch(size), tmp_path / f"out{size}"
        fewseg.segment(photos, examples=example, out=out, unlabelled="none", device="cpu", cache=False)
        masks.append(np.hstack([np.asarray(PIL.Image.open(out / "masks" / photo.name)) for photo in photos]))
        assert batches == expected
    assert (masks[0] == masks[1]).mean() > 0.9999


def test_guidance_fusion_and_detail_run_on_another_device_and_mix_in_no_cpu_tensor(on_torch):
    on_torch(1)
    engine, plane = Engine(device="cpu", cache=False), Plane.of(scene(1).picture)
    guide, view = (
        engine.fit(EXAMPLES).lesson.guide,
        engine.viewer.view(Cutout.of(plane, SMALL, plane.tiling(SMALL).whole)),
    )
    model = DefaultModel.load()
    with SecondDevice() as device:
        scores = model.to(DEVICE)(guide, view)
        with pytest.raises(AssertionError, match="mixes devices"):
            model.fusion.scale_facts(torch.zeros(9))
    assert {"convolution", "bmm", "cholesky_solve"} <= device.used
    torch.testing.assert_close(scores.pixels, engine.model(guide, view).pixels, atol=0.01, rtol=0)


def test_an_engine_frees_its_encoder_without_waiting_for_the_collector():
    engine = Engine(device="cpu")
    runtime = weakref.ref(engine._encoder.runtime)
    gc.disable()
    try:
        del engine
        assert runtime() is None
    finally:
        gc.enable()


def masks_on(device):
    engine, stack = Engine(device=device, cache=False), np.stack([scene(n).picture.pixels for n in range(1, 21)])
    return engine.predict(engine.fit(EXAMPLES), Volume(stack)).labels


def test_the_cpu_runtime_gives_the_masks_of_torch_in_fp32(on_torch):
    masks = masks_on("cpu")
    on_torch(1)
    assert (masks == masks_on("cpu")).mean() > 0.995


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_gives_the_masks_of_the_cpu():
    assert (masks_on("cpu") == masks_on("cuda")).mean() > 0.995


@pytest.mark.parametrize("quality", ["fast", "best"])
def test_a_task_gives_the_same_masks_on_one_core_and_on_three(cores, tmp_path, quality):
    (inputs := tmp_path / "inputs").mkdir()
    for seed, width in enumerate((112, 150, 112, 112, 130) if quality == "fast" else (112, 150), 1):
        PIL.Image.fromarray(scene(seed, width).picture.pixels).save(inputs / f"{seed}.png")
    stack = np.stack([scene(n).picture.pixels[..., 0] for n in range(3)], 2)
    nibabel.save(nibabel.Nifti1Image(stack, np.diag([1, 1, 5, 1])), inputs / "3b.nii")
    example = fewseg.Example(scene(0).picture, scene(0).labels)
    fewseg.Segmenter.fit(example, quality=quality, device="cpu").save(task := tmp_path / "task.fewseg")
    written = []
    for count in (1, 3):
        cores(count)
        fewseg.segment(inputs, task=task, out=(out := tmp_path / str(count)), device="cpu", cache=False)
        written.append({path.name: path.read_bytes() for path in [*(out / "masks").iterdir(), *out.glob("*.csv")]})
    assert len(written[0]) > len(list(inputs.iterdir()))
    assert written[0] == written[1]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_segmenter_can_be_handed_to_another_process(cores, tmp_path):
    cores(1)  # OpenMP's own threads do not survive a fork.
    fewseg.Segmenter.fit(fewseg.Example(scene(0).picture, scene(0).labels), device="cpu").save(tmp_path / "t.fewseg")
    segmenter = pickle.loads(pickle.dumps(fewseg.Segmenter.load(tmp_path / "t.fewseg", device="cpu")))
    stack, context = Volume(np.stack([scene(n).picture.pixels for n in (1, 2)])), multiprocessing.get_context("fork")
    expected = segmenter.predict(stack).labels
    child = context.Process(target=lambda: np.testing.assert_array_equal(segmenter.predict(stack).labels, expected))
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
