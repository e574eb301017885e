import sys

import pytest

from fewseg.cli import main
from tests import backbones, fake_engine
from tests.jobs import Job


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or fills the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEWSEG_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def engine(monkeypatch):
    """Put the fake engine in the model's place. Its class counts the fits and predictions."""
    for module in fake_engine.MODULES:
        monkeypatch.setitem(sys.modules, module, fake_engine)
    monkeypatch.setattr(fake_engine.Engine, "fits", [])
    monkeypatch.setattr(fake_engine.Engine, "predictions", 0)
    return fake_engine.Engine


@pytest.fixture
def cores(monkeypatch):
    """Sets how many cores the engines that are made from then on may use."""
    import torch

    def use(count):
        monkeypatch.setenv("OMP_NUM_THREADS", str(count))
        torch.set_num_threads(count)

    before = torch.get_num_threads()
    yield use
    torch.set_num_threads(before)


@pytest.fixture
def job(tmp_path):
    return Job.create(tmp_path)


@pytest.fixture
def command(capsys):
    def run(*arguments):
        status = main([str(each) for each in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def backbone_folder(tmp_path_factory):
    return backbones.write(tmp_path_factory.mktemp("backbones"))


@pytest.fixture
def random_backbones(backbone_folder, monkeypatch):
    """The papers' backbones with random weights, which spare the tests 700 MB of downloads."""
    monkeypatch.setenv("FEWSEG_WEIGHTS", str(backbone_folder))
