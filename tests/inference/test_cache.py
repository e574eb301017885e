import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fewseg.inference.cache import FeatureCache, content_key

FEATURES = np.random.default_rng(0).normal(size=(50, 100)).astype(np.float16)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWSEG_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("FEWSEG_CACHE_GB", "0.000036")  # Three entries.
    return FeatureCache()


def test_another_run_reads_what_was_stored_until_it_is_cleared(cache):
    cache.put("a", FEATURES)
    np.testing.assert_array_equal(FeatureCache().get("a"), FEATURES)
    FeatureCache().clear()
    assert cache.get("a") is None


@pytest.mark.parametrize("place", [0, 80, 5000, -30])
def test_a_damaged_entry_never_gives_other_features(cache, place):
    cache.put("a", FEATURES)
    path = cache.info().folder / "a.npz"
    content = bytearray(path.read_bytes())
    content[place] ^= 0xFF
    path.write_bytes(content)
    assert cache.get("a") is None


def test_the_entry_used_longest_ago_goes_first(cache):
    for age, key in enumerate("abc"):
        cache.put(key, FEATURES)
        os.utime(cache.info().folder / f"{key}.npz", (age, age))
    cache.get("a")
    cache.put("d", FEATURES)
    assert [cache.get(key) is not None for key in "abcd"] == [True, False, True, True]


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_only_its_owner_may_read_it(cache):
    cache.put("a", FEATURES)
    assert cache.info().folder.stat().st_mode & 0o077 == 0


def test_keys_differ_by_model_shape_and_content():
    pixels = np.zeros((2, 3), np.uint8)
    keys = content_key("m", pixels), content_key("n", pixels), content_key("m", pixels.T), content_key("m", pixels + 1)
    assert len(set(keys)) == 4


def test_threads_that_fill_it_together_evict_no_more_than_they_must(cache, monkeypatch):
    monkeypatch.setenv("FEWSEG_CACHE_GB", "0.001")  # 97 entries.
    shared = FeatureCache()

    def put(number):
        shared.put(str(number), FEATURES)
        return shared.info().entries

    with ThreadPoolExecutor(4) as threads:
        counts = list(threads.map(put, range(500)))
    assert 70 < min(counts[110:]) <= max(counts) < 110
