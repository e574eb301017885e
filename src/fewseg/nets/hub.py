"""Finding pretrained weights. This is the only code in fewseg that may use the network."""

import os
from pathlib import Path

from fewseg.errors import InputError

_FILE = "model.safetensors"


def find_weights(name: str) -> Path:
    """The weights of timm's model `name`: from `FEWSEG_WEIGHTS` if set, else the hub's cache, else downloaded."""
    if folder := os.environ.get("FEWSEG_WEIGHTS"):
        path = Path(folder) / name / _FILE
        if not path.is_file():
            raise InputError(
                f"{path} is missing. Save https://huggingface.co/timm/{name}/resolve/main/{_FILE} there, "
                "or unset FEWSEG_WEIGHTS to have it downloaded."
            )
        return path

    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    cached = try_to_load_from_cache(f"timm/{name}", _FILE)
    if isinstance(cached, str):
        return Path(cached)
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        get_hf_file_metadata(hf_hub_url(f"timm/{name}", _FILE), token=False)  # Offline, a download retries for long.
        return Path(hf_hub_download(f"timm/{name}", _FILE, token=False))
    except Exception as error:  # The hub's client raises its transport's errors as well as its own.
        raise InputError(
            f"The weights timm/{name} are not on this machine and could not be downloaded ({type(error).__name__}). "
            f"Run `fewseg download` while online, or put them at FOLDER/{name}/{_FILE} and set FEWSEG_WEIGHTS=FOLDER."
        ) from error
