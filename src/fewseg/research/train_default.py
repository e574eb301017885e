"""Train the default model's two small networks: `python -m fewseg.research.train_default --help`."""

import itertools
import logging
import sys
from pathlib import Path

import cyclopts
import torch
from numpy.random import default_rng
from safetensors.torch import save_file

from fewseg.errors import InputError
from fewseg.files import atomic
from fewseg.inference.cache import cache_folder
from fewseg.nets.default import DefaultModel
from fewseg.nets.encoder import Encoder
from fewseg.research.corpus import build_corpus
from fewseg.research.episodes import Episodes
from fewseg.research.scenes.coco import Coco
from fewseg.research.train_detail import collect_crops, train_detail
from fewseg.research.train_fusion import collect_samples, train_fusion

_STREAMS = list(itertools.product(range(2), range(8)))
_SAMPLES_A_STREAM = 1000
_FUSION_STEPS = 4500
_CROPS = 9000
_DETAIL_STEPS = 3000

_log = logging.getLogger(__name__)


def train_default(*, coco: Path, work: Path, out: Path, seed: int = 0, share: float = 1.0) -> None:
    """Train the fusion network, then the detail network.

    Args:
        coco: A folder of images/ID.jpg, masks/ID.png and classes.json, as the model card describes.
        work: Where to keep the encoded corpus, about 6 GB. Another run with the same seed reuses it.
        out: The safetensors file to write.
        seed: Decides the corpus, the episodes and the starting weights.
        share: Scales the corpus and the schedule.
    """

    def scaled(count: int) -> int:
        return max(1, round(share * count))

    _log.info("Drawing and encoding the corpus.")
    folder = work / f"corpus-{seed}"
    encoder = Encoder(device="auto", folder=cache_folder() / "compiled")
    build_corpus(Coco(coco), encoder, folder, seed=seed, share=share)
    episodes = Episodes(folder)
    torch.manual_seed(seed)
    model = DefaultModel()

    _log.info("Training the fusion network.")
    streams = (default_rng([seed, *stream]) for stream in _STREAMS)
    samples = [sample for rng in streams for sample in collect_samples(episodes, rng, scaled(_SAMPLES_A_STREAM))]
    train_fusion(model.fusion, episodes, samples, default_rng(seed + 1), steps=scaled(_FUSION_STEPS))

    _log.info("Training the detail network.")
    crops = collect_crops(model, episodes, default_rng(seed + 2), scaled(_CROPS))
    train_detail(model.detail, crops, default_rng(seed + 3), steps=scaled(_DETAIL_STEPS))
    with atomic(out) as partial:
        save_file({name: value.contiguous() for name, value in model.state_dict().items()}, partial)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    try:
        cyclopts.run(train_default)
    except InputError as error:
        sys.exit(str(error))
