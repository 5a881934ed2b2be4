import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from pretend_cuda import CUDA, install

import kgc_pyg
from kgc_pyg.datasets import DATASETS, Demo

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-onednn", action="store_true", help="Use plain BLAS, as a Mac does.")


def pytest_configure(config):
    if config.getoption("--no-onednn"):
        torch.backends.mkldnn.enabled = False
        paths = str(Path(__file__).with_name("no_onednn")), os.environ.get("PYTHONPATH")
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    os.environ["KGC_PYG_ROOT"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def benchmark_graph(cache):
    """Loads a benchmark from KGC_PYG_MIRROR. The tests never go to the internet."""
    graphs = {}

    def get(name):
        if not os.environ.get("KGC_PYG_MIRROR"):
            pytest.skip("needs benchmark data: set KGC_PYG_MIRROR")
        if name not in graphs:
            graphs[name] = DATASETS[name]()[0]
        return graphs[name]

    return get


@pytest.fixture(scope="session")
def demo():
    return Demo()[0]


@pytest.fixture(scope="session")
def run_folder(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "demo"
    settings = {"steps": 120, "hidden_channels": 64, "batch_size": 512}
    kgc_pyg.train(demo, "optice", settings=settings, out=folder, progress=False, device="cpu")
    return folder


@pytest.fixture
def run(run_folder):
    return kgc_pyg.load(run_folder)


@pytest.fixture
def pretend_cuda(monkeypatch):
    """A CUDA device that is really the CPU, but refuses to mix devices as CUDA does."""
    with install(monkeypatch):
        yield CUDA
