import pytest


@pytest.fixture(autouse=True)
def one_thread():
    """A model this small gains nothing from threads, and on a busy machine they wait on each other."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(autouse=True)
def models(tmp_path_factory, monkeypatch):
    """The folder of local models. Features are cached beside it."""
    folder = tmp_path_factory.mktemp("models")
    monkeypatch.setenv("DEIXIS_MODELS_DIR", str(folder))
    monkeypatch.setenv("DEIXIS_FEATURE_CACHE", str(folder / "features.sqlite3"))
    return folder


@pytest.fixture(autouse=True)
def without_gpu(request, monkeypatch):
    """These tests expect the CPU's exact numbers, on a machine with a GPU too."""
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
        monkeypatch.setattr("torch.cuda.is_available", lambda: False)
