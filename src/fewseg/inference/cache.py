"""Encoder features on disk, keyed by content, in the user's private cache folder."""

import contextlib
import hashlib
import os
import shutil
import threading
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from fewseg.errors import InputError
from fewseg.files import atomic
from fewseg.types import Array

_DEFAULT_GB = "5"
_KEPT_SHARE = 0.9

_counting = threading.Lock()


def cache_folder() -> Path:
    """Where fewseg keeps what it can compute again. `FEWSEG_CACHE_DIR` overrides the platform's place."""
    return Path(os.environ.get("FEWSEG_CACHE_DIR") or user_cache_path("fewseg", appauthor=False))


def content_key(salt: str, pixels: Array) -> str:
    digest = hashlib.sha256(f"{salt}{pixels.shape}".encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()


@dataclass(frozen=True)
class CacheInfo:
    folder: Path
    entries: int
    bytes: int
    limit: int


class FeatureCache:
    """Arrays by key. Processes may share it; the entries used longest ago go when it outgrows `FEWSEG_CACHE_GB`."""

    def __init__(self) -> None:
        self._folder = cache_folder() / "features"
        gigabytes = os.environ.get("FEWSEG_CACHE_GB") or _DEFAULT_GB
        try:
            self._limit = int(float(gigabytes) * 1e9)
        except (ValueError, OverflowError):
            raise InputError(f"FEWSEG_CACHE_GB is {gigabytes!r}. Set it to a number of gigabytes, such as 5.") from None
        self._bytes: int | None = None

    def get(self, key: str) -> Array | None:
        """The stored array, or None if it is missing or fails its checksum."""
        path = self._folder / f"{key}.npz"
        try:
            with zipfile.ZipFile(path) as archive, archive.open("features.npy") as stream:
                features: Array = np.lib.format.read_array(stream)
                if stream.read():
                    return None
            os.utime(path)
        except Exception:  # Damage shows as any of the errors of zipfile and of numpy's header parser.
            return None
        return features

    def put(self, key: str, features: Array) -> None:
        """Store an array. A full or read-only disk costs only the entry."""
        with contextlib.suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with atomic(self._folder / f"{key}.npz") as partial:
                np.savez(partial, features=features)
                size = partial.stat().st_size
            with _counting:
                self._bytes = self.info().bytes if self._bytes is None else self._bytes + size
                if self._bytes > self._limit:
                    self._evict()

    def info(self) -> CacheInfo:
        entries = self._entries()
        return CacheInfo(self._folder, len(entries), sum(size for _, size, _ in entries), self._limit)

    def clear(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self._folder)
        self._bytes = None

    def _entries(self) -> list[tuple[int, int, Path]]:
        """Last use, size and path of each entry."""
        entries = []
        for path in self._folder.glob("*.npz"):
            with contextlib.suppress(FileNotFoundError):  # Another process evicted it.
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
        return entries

    def _evict(self) -> None:
        self._bytes = 0
        full = False
        for _, size, path in sorted(self._entries(), reverse=True):
            full = full or self._bytes + size > _KEPT_SHARE * self._limit
            if full:
                path.unlink(missing_ok=True)
            else:
                self._bytes += size
