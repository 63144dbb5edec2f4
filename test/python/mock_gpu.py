"""GPUs that run nothing: the mock drivers, and PyTorch tensors that claim to be on one."""

import ctypes
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_CAPSULE_NAME = b"dlpack_exchange_api"


def write_artifacts(build: Path, folder: Path) -> None:
    """They hold real code if the build has the emulator to run it."""
    code = build / "test/runtime/Kernels.gfx950.hsaco"
    command = [build / "test/bin/write_test_artifacts", folder]
    subprocess.run([*command, code] if code.exists() else command, check=True)


class MockGpu:
    def __init__(self, build: Path) -> None:
        library = build / "test/runtime/libamdhip64_mock.so"
        os.environ["FLYC_HIP_LIBRARY"] = str(library)
        os.environ.pop("FLYC_EMULATE", None)
        self._hip = ctypes.CDLL(str(library))
        self._hip.mockHipTakeLog.restype = ctypes.c_char_p
        library = build / "test/runtime/libcuda_mock.so"
        os.environ["FLYC_CUDA_LIBRARY"] = str(library)
        self._cuda = ctypes.CDLL(str(library))
        self._cuda.mockCudaTakeLog.restype = ctypes.c_char_p
        self._disguise = ctypes.CDLL(str(build / "test/python/libflyc_gpu_disguise.so"))
        self._disguise.disguise.restype = ctypes.c_void_p

    def take_calls(self) -> list[dict[str, str]]:
        """Each driver call since the last time: its `name`, its `device` and other details."""
        lines = (self._hip.mockHipTakeLog() + self._cuda.mockCudaTakeLog()).decode().splitlines()
        return [dict(word.split("=") for word in f"name={line}".split()) for line in lines]

    def set_current_stream(self, handle: int) -> None:
        self._disguise.setCurrentStream(ctypes.c_void_p(handle))

    @contextmanager
    def capturing(self, stream: int) -> Iterator[None]:
        """As inside `torch.cuda.graph`."""
        self.set_current_stream(stream)
        self._hip.hipStreamBeginCapture(ctypes.c_void_p(stream), 0)
        self.take_calls()
        try:
            yield
        finally:
            self._hip.hipStreamEndCapture(ctypes.c_void_p(stream), ctypes.byref(ctypes.c_void_p()))

    def set_vendor(self, dlpack_device_type: int) -> None:
        self._disguise.setVendor(dlpack_device_type)

    def tensor_type(self) -> Any:
        """A subclass of torch.Tensor whose instances flyc sees on GPU 1."""
        import torch

        python = ctypes.PyDLL(None)
        python.PyCapsule_GetPointer.restype = ctypes.c_void_p
        python.PyCapsule_New.restype = ctypes.py_object
        capsule = ctypes.py_object(torch.Tensor.__dlpack_c_exchange_api__)
        real = python.PyCapsule_GetPointer(capsule, _CAPSULE_NAME)
        disguised = self._disguise.disguise(ctypes.c_void_p(real))
        table = python.PyCapsule_New(ctypes.c_void_p(disguised), _CAPSULE_NAME, None)
        return type("GpuTensor", (torch.Tensor,), {"__dlpack_c_exchange_api__": table})
