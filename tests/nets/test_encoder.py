from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import skimage.data
import timm
import torch
from safetensors.torch import load_file
from skimage.util import img_as_ubyte

from fewseg.errors import InputError
from fewseg.inference.cache import cache_folder
from fewseg.nets.backbone import Backbone
from fewseg.nets.encoder import BLOCKS, DINO, Encoder
from fewseg.nets.hub import Weights
from fewseg.nets.runtimes import TorchRuntime, choose_device
from fewseg.ops.resampling import resample

SMALL = Weights(DINO).name
RGB = skimage.data.astronaut()[: 14 * 8, : 14 * 11]


def likeness_to_timm(tokens, rgb=RGB):
    model = timm.create_model(SMALL, dynamic_img_size=True).eval()
    model.load_state_dict(load_file(Weights(DINO).path))
    mean, std = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    image = ((torch.tensor(rgb) / 255 - mean) / std).permute(2, 0, 1)[None]
    with torch.no_grad():
        layers = model.get_intermediate_layers(image, [n - 1 for n in BLOCKS], return_prefix_tokens=True, norm=True)
    expected = torch.cat([torch.cat([first, patches], 1) for patches, first in layers])
    return torch.cosine_similarity(torch.from_numpy(tokens).float(), expected, dim=2)


@pytest.mark.parametrize("name", ["astronaut", "immunohistochemistry", "shepp_logan_phantom", "brick", "page"])
def test_the_cpu_runtime_agrees_with_timm_in_any_domain(name):
    picture = img_as_ubyte(getattr(skimage.data, name)())
    rgb = resample(np.broadcast_to(np.atleast_3d(picture), (*picture.shape[:2], 3)).copy(), (14 * 12, 14 * 15))
    encoder = Encoder(device="cpu", folder=cache_folder() / "compiled")
    assert likeness_to_timm(encoder(rgb), rgb).mean() > (0.9999 if encoder.runtime.precision == "f32" else 0.99)


def test_calls_that_overlap_give_what_lone_calls_do(cores):
    cores(2)
    encoder, pictures = Encoder(device="cpu", folder=cache_folder() / "compiled"), [RGB + n for n in range(8)]
    alone = list(map(encoder, pictures))
    with ThreadPoolExecutor(3) as threads:
        np.testing.assert_array_equal(list(threads.map(encoder, pictures)), alone)
    assert set(encoder.runtime._models) == {1, 2}


def test_the_runtime_for_accelerators_agrees_with_timm(tmp_path):
    encoder = Encoder(device="auto", folder=tmp_path)
    encoder.runtime = TorchRuntime(lambda: Backbone(SMALL, encoder.weights.path, BLOCKS), choose_device("auto"))
    assert likeness_to_timm(encoder(RGB)).mean() > 0.999


def test_a_damaged_compiled_model_is_made_again(tmp_path):
    expected = Encoder(device="cpu", folder=tmp_path)(RGB)
    [path] = tmp_path.iterdir()
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(bytes(100_000))
    np.testing.assert_array_equal(Encoder(device="cpu", folder=tmp_path)(RGB), expected)


@pytest.mark.parametrize("limit", ["1", "1,4"])
def test_the_cpu_runtime_keeps_to_omp_num_threads(monkeypatch, limit):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    encoder = Encoder(device="cpu", folder=cache_folder() / "compiled")
    encoder(RGB)
    assert encoder.runtime._models[1].get_property("INFERENCE_NUM_THREADS") == 1


def test_a_missing_device_is_named_with_the_choices():
    with pytest.raises(InputError, match=r"'cuda:99'.*cpu"):
        choose_device("cuda:99")


def test_a_weights_folder_is_used_and_its_faults_are_named(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWSEG_WEIGHTS", str(tmp_path))
    with pytest.raises(InputError, match="is missing"):
        Encoder(device="cpu", folder=tmp_path)(RGB)
    (tmp_path / SMALL).mkdir()
    (tmp_path / SMALL / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="is damaged"):
        Encoder(device="cpu", folder=tmp_path)(RGB)
