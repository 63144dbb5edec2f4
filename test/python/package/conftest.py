import importlib.util
import os
from pathlib import Path

import pytest
from mock_gpu import MockGpu, write_artifacts

import flyc

BUILD = Path(os.environ["FLYC_BUILD_DIR"])
ON_DEVICE = os.environ.get("FLYC_TEST_DEVICE") == "1"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["FLYC_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def artifacts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("artifacts")
    write_artifacts(BUILD, folder)
    return folder


@pytest.fixture(scope="session")
def load(artifacts):
    return lambda name: flyc.load(artifacts / f"{name}.hsaco")


@pytest.fixture(scope="session")
def emulator():
    if not (BUILD / "lib/libflyc_hipemu.so").exists():
        pytest.skip("this build has no emulator")


@pytest.fixture(scope="session")
def compiler(emulator):
    if importlib.util.find_spec("flyc._compiler") is None:
        pytest.skip("this build has no compiler")


@pytest.fixture(scope="session")
def device(emulator):
    return flyc.Device.open() if ON_DEVICE else flyc.Device.emulate("gfx950")


@pytest.fixture(scope="session")
def shared_mock():
    if ON_DEVICE:
        pytest.skip("the mock cannot share a process with the real HIP")
    mock = MockGpu(BUILD)
    flyc.Device.open(1)
    return mock


@pytest.fixture
def mock(shared_mock):
    shared_mock.set_current_stream(0)
    shared_mock.take_calls()
    return shared_mock


@pytest.fixture(scope="session")
def on_gpu(shared_mock):
    gpu_tensor = shared_mock.tensor_type()
    return lambda tensor: tensor.as_subclass(gpu_tensor)
