from contextlib import contextmanager

import pytest

from fewseg.research import loop
from tests.research import layouts


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A layout's folder by its name, made once. No test changes it."""
    root = tmp_path_factory.mktemp("data")
    return lambda name: root / name if (root / name).exists() else getattr(layouts, name)(root / name)


@pytest.fixture
def small(tmp_path):
    """Write a config that shrinks a shipped one, with any further lines for its tables."""

    def write(base, *, network="", train="", size=64):
        path = tmp_path / f"small-{len(list(tmp_path.glob('small-*')))}.toml"
        size = f"size = {size}" * (not base.startswith("default"))
        batch = "batch = 2" * ("batch" not in train)
        path.write_text(f'base = "{base}"\n[network]\n{size}\n{network}\n[train]\n{batch}\n{train}\n')
        return path

    return write


@pytest.fixture
def interrupt():
    """Within this, training saves after every step and is interrupted right after the save of step `after`."""

    @contextmanager
    def interrupting(*, after):
        save = loop.Loop._save

        def save_and_stop(self, done, optimiser):
            save(self, done, optimiser)
            if done == after:
                raise KeyboardInterrupt

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(loop, "_SECONDS_BETWEEN_SAVES", -1)
            patch.setattr(loop.Loop, "_save", save_and_stop)
            yield

    return interrupting
