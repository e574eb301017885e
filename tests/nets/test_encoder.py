import numpy as np
import pytest
import skimage.data
import timm
import torch
from safetensors.torch import load_file

from fewseg.errors import InputError
from fewseg.inference.cache import cache_folder
from fewseg.nets.backbone import Backbone
from fewseg.nets.encoder import BLOCKS, DINO, Encoder
from fewseg.nets.hub import Weights
from fewseg.nets.runtimes import TorchRuntime, choose_device

SMALL = Weights(DINO).name
RGB = skimage.data.astronaut()[: 14 * 8, : 14 * 11]


def likeness_to_timm(tokens):
    model = timm.create_model(SMALL, dynamic_img_size=True).eval()
    model.load_state_dict(load_file(Weights(DINO).path))
    mean, std = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    image = ((torch.tensor(RGB) / 255 - mean) / std).permute(2, 0, 1)[None]
    with torch.no_grad():
        layers = model.get_intermediate_layers(image, [n - 1 for n in BLOCKS], return_prefix_tokens=True, norm=True)
    expected = torch.cat([torch.cat([first, patches], 1) for patches, first in layers])
    return torch.cosine_similarity(torch.from_numpy(tokens).float(), expected, dim=2)


def test_the_cpu_runtime_agrees_with_timm():
    encoder = Encoder(device="cpu", folder=cache_folder() / "compiled")
    assert likeness_to_timm(encoder(RGB)).mean() > (0.9999 if encoder.runtime.precision == "f32" else 0.99)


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
    assert encoder.runtime._model.get_property("INFERENCE_NUM_THREADS") == 1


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
