import numpy as np
import pytest
import torch

from fewseg.nets.int8 import Int8Linear
from fewseg.nets.runtimes import import_openvino


def layers(sample, **options):
    torch.manual_seed(0)
    linear = torch.nn.Linear(sample.shape[1], 48).requires_grad_(False)
    return linear, Int8Linear(linear, torch.stack([*sample.aminmax(dim=0), sample.mean(0)]), **options)


def error(linear, rounded, values):
    expected = linear(values)
    return float((rounded(values.T[None, :, :, None])[0, :, :, 0].T - expected).norm() / expected.norm())


def normal(seed):
    return torch.randn(500, 64, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize(
    ("shape", "floor"), [(lambda x: x * torch.logspace(-1, 1.5, 64) + 3, None), (torch.nn.functional.gelu, -0.17)]
)
def test_it_is_close_to_the_layer_that_it_stands_for(shape, floor):
    assert error(*layers(shape(normal(1)), floor=floor), shape(normal(2))) < 0.02


def test_an_input_that_was_silent_in_the_sample_is_not_clipped():
    sample = normal(1)
    sample[:, :8] = 0
    assert error(*layers(sample), normal(2)) < 0.02


@pytest.mark.filterwarnings("ignore")
def test_the_processor_clips_no_sum_even_at_the_top_of_every_range():
    _, rounded = layers(normal(1))
    maps, openvino = torch.full((1, 64, 1, 32), 100.0), import_openvino()
    graph = openvino.convert_model(rounded, example_input=maps)
    model = openvino.Core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    np.testing.assert_allclose(model(maps.numpy())[0], rounded(maps), atol=1e-3)
