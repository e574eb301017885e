"""SAM 2.1, which outlines the object in a box."""

import threading
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from fewseg.nets.hub import Weights
from fewseg.nets.runtimes import choose_device
from fewseg.types import Array

SAM = "facebook/sam2.1-hiera-tiny"
SIDE = 512
"""Half of the side that it was trained at, for a quarter of the time."""
_LEVELS = ((32, SIDE // 4), (64, SIDE // 8), (256, SIDE // 16))
"""The channels and side of each map in an embedding."""
_MEAN = 255 * torch.tensor([0.485, 0.456, 0.406])
_STD = 255 * torch.tensor([0.229, 0.224, 0.225])

_loading = threading.Lock()


class Sam:
    """Nothing is loaded until it is needed."""

    def __init__(self, *, device: str) -> None:
        self.weights = Weights(SAM)
        self._device = choose_device(device)
        self._loaded: Any = None

    @property
    def signature(self) -> str:
        """All that decides an embedding, but for the picture."""
        return self.weights.digest

    def __call__(self, rgb: Array) -> Array:
        """(`SIDE`, `SIDE`, 3) `uint8` to a flat `float16` embedding."""
        pixels = ((torch.tensor(rgb) - _MEAN) / _STD).permute(2, 0, 1)[None]
        maps = self._network.get_image_embeddings(pixels.to(self._device))
        return torch.cat([each.flatten() for each in maps]).half().cpu().numpy()

    def outline(self, embedding: Array, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """Three readings of each of (B, 4) boxes, given as left, top, right and bottom in 0..1.

        Returns:
            Their (B, 3, `SIDE` / 4, `SIDE` / 4) logits, and the (B, 3) IoU that SAM expects of them.
        """
        parts = torch.from_numpy(embedding).to(self._device).float().split([n * side**2 for n, side in _LEVELS])
        maps = [part.view(1, n, side, side) for part, (n, side) in zip(parts, _LEVELS, strict=True)]
        output = self._network(image_embeddings=maps, input_boxes=SIDE * boxes[None].to(self._device))
        return output.pred_masks[0].cpu(), output.iou_scores[0].cpu()

    @property
    def _network(self) -> Any:
        with _loading:
            self._loaded = self._loaded or self._load()
        return self._loaded

    def _load(self) -> nn.Module:
        from transformers import Sam2Config, Sam2Model

        network: nn.Module = Sam2Model(
            Sam2Config(
                prompt_encoder_config={"image_size": SIDE},
                vision_config={"backbone_feature_sizes": [[side, side] for _, side in _LEVELS]},
            )
        )
        stored = load_file(self.weights.path)  # It holds the parts for video too.
        network.load_state_dict({name: stored[name] for name in network.state_dict()})
        return network.eval().requires_grad_(False).to(self._device)
