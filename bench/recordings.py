"""Records a vendor GEMM's launch in the emulator once, and times it with any parameters."""

import ctypes
import re
import struct
from ctypes import byref, c_char_p, c_double, c_int, c_size_t, c_void_p
from pathlib import Path

from vendor_launches import Buffer, Gemm, launch_of


class Emulator:
    def __init__(self, library: Path) -> None:
        self.library = ctypes.CDLL(str(library))
        self.library.flycEmuLastError.restype = c_char_p
        self.kernels: dict[Path, c_void_p] = {}

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.library, name)(*arguments) != 0:
            raise RuntimeError(f"{name}: {self.library.flycEmuLastError().decode()}")

    def make(self, name: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        self.call(name, byref(handle), *arguments)
        return handle

    def kernel_of(self, path: Path) -> c_void_p:
        if path not in self.kernels:
            code = path.read_bytes()
            descriptor = re.search(rb"\0(\w+)\.kd\0", code)
            if not descriptor:
                raise ValueError(f"{path} has no kernel")
            module = self.make("hipModuleLoadData", code)
            self.kernels[path] = self.make("hipModuleGetFunction", module, descriptor[1])
        return self.kernels[path]

    def record(self, gemm: Gemm, target: str, product: str) -> c_void_p:
        ordinal = c_int()
        self.call("flycEmuOpenDevice", target.encode(), 0, byref(ordinal))
        self.call("hipSetDevice", ordinal)
        kernel = self.kernel_of(gemm.code_object)
        launch = launch_of(gemm)

        buffers = {}
        packed = ctypes.create_string_buffer(max(launch.arguments) + 4)
        for offset, value in launch.arguments.items():
            if isinstance(value, Buffer):
                buffers[offset] = self.make("hipMalloc", c_size_t(value.size))
                struct.pack_into("Q", packed, offset, buffers[offset].value)
            else:
                struct.pack_into("f" if isinstance(value, float) else "I", packed, offset, value)
        size = c_size_t(len(packed))
        extra = (c_void_p * 5)(1, ctypes.addressof(packed), 2, ctypes.addressof(size), 3)

        stream = self.make("hipStreamCreate")
        self.call("hipStreamBeginCapture", stream, 0)
        if launch.zeroed_bytes:
            self.call("hipMemsetAsync", buffers[0], 0, c_size_t(launch.zeroed_bytes), stream)
        shape = (*launch.grid, launch.threads, 1, 1)
        self.call("hipModuleLaunchKernel", kernel, *shape, 0, stream, None, extra)
        graph, recording = c_void_p(), c_void_p()
        self.call("hipStreamEndCapture", stream, byref(graph))
        executable = self.make("hipGraphInstantiate", graph, None, None, c_size_t(0))
        try:
            self.call("flycEmuRecord", executable, product.encode(), byref(recording))
        finally:
            self.call("hipGraphExecDestroy", executable)
            self.call("hipGraphDestroy", graph)
            self.call("hipStreamDestroy", stream)
            for buffer in buffers.values():
                self.call("hipFree", buffer)
        return recording

    def microseconds(self, recording: c_void_p, parameters: dict[str, float]) -> float:
        """Parameters that are not given keep the values that are built in."""
        count = len(parameters)
        names = (c_char_p * count)(*map(str.encode, parameters))
        values = (c_double * count)(*parameters.values())
        result = c_double()
        self.call("flycEmuReplay", recording, c_size_t(count), names, values, byref(result))
        return result.value
