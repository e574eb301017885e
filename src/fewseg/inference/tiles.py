"""Scoring a plane tile by tile, blended so that no seam shows."""

from collections.abc import Iterator

import torch
from torch import Tensor

from fewseg.inference.scale import Tiling


def _ramp(length: int) -> Tensor:
    """Weights that fade towards a tile's ends, where the encoder sees least."""
    return torch.minimum(torch.arange(length) + 0.5, torch.arange(length, 0, -1) - 0.5).square()


def _shares(spans: tuple[slice, ...], detail: int) -> list[Tensor]:
    """Each span's weights, scaled to sum to 1 where spans overlap."""
    total = torch.zeros(spans[-1].stop * detail)
    ramps = [_ramp((span.stop - span.start) * detail) for span in spans]
    for span, ramp in zip(spans, ramps, strict=True):
        total[span.start * detail : span.stop * detail] += ramp
    return [ramp / total[span.start * detail : span.stop * detail] for span, ramp in zip(spans, ramps, strict=True)]


def blended_bands(tiling: Tiling, detail: int, scored: Iterator[Tensor]) -> Iterator[Tensor]:
    """Consecutive (classes, rows, width) bands of the whole plane's logits, from each tile's own.

    It takes from `scored` the logits of each of `tiling.tiles` in turn, and no more.
    """
    across = _shares(tiling.columns, detail)
    stops = [*(span.start for span in tiling.rows[1:]), tiling.grid[0]]
    carried = None
    for rows, down, stop in zip(tiling.rows, _shares(tiling.rows, detail), stops, strict=True):
        band = torch.empty(0)
        for columns, share in zip(tiling.columns, across, strict=True):
            logits = next(scored)
            if columns.start == 0:
                band = torch.zeros(len(logits), len(down), tiling.grid[1] * detail)
            band[..., columns.start * detail : columns.stop * detail] += logits * share * down[:, None]
        if carried is not None:
            band[:, : carried.shape[1]] += carried
        finished = (stop - rows.start) * detail
        carried = band[:, finished:]
        yield band[:, :finished]
