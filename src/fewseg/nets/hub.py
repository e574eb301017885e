"""Finding pretrained weights. This is the only code in fewseg that may use the network."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from safetensors import SafetensorError, safe_open

from fewseg.errors import InputError

_FILE = "model.safetensors"


@dataclass(frozen=True)
class Weights:
    """The weights in one of the hub's repositories, such as `timm/resnet50.a1_in1k`."""

    repository: str

    @property
    def name(self) -> str:
        return self.repository.partition("/")[2]

    @cached_property
    def path(self) -> Path:
        """From `FEWSEG_WEIGHTS` if set, else the hub's cache, else downloaded."""
        folder = os.environ.get("FEWSEG_WEIGHTS")
        path = self._in_folder(Path(folder)) if folder else self._from_hub()
        try:
            with safe_open(path, "numpy"):
                return path
        except SafetensorError as error:
            raise InputError(f"{path} is damaged ({error}). Delete it and download it again.") from error

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the file."""
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _in_folder(self, folder: Path) -> Path:
        path = folder / self.name / _FILE
        if not path.is_file():
            raise InputError(
                f"{path} is missing. Save https://huggingface.co/{self.repository}/resolve/main/{_FILE} there, "
                "or unset FEWSEG_WEIGHTS to have it downloaded."
            )
        return path

    def _from_hub(self) -> Path:
        from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

        cached = try_to_load_from_cache(self.repository, _FILE)
        if isinstance(cached, str):
            return Path(cached)
        constants.HF_HUB_DISABLE_TELEMETRY = True
        try:
            get_hf_file_metadata(hf_hub_url(self.repository, _FILE), token=False)  # Offline, a download retries long.
            return Path(hf_hub_download(self.repository, _FILE, token=False))
        except Exception as error:  # The hub's client raises its transport's errors as well as its own.
            raise InputError(
                f"The weights {self.repository} are not on this machine and could not be downloaded "
                f"({type(error).__name__}). Run `fewseg download` with the same --quality or --model while online, "
                f"or put them at FOLDER/{self.name}/{_FILE} and set FEWSEG_WEIGHTS=FOLDER."
            ) from error
