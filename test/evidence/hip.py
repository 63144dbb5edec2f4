"""A GPU behind the HIP ABI, by ctypes: the emulator or a real libamdhip64."""

import ctypes
import re
from ctypes import POINTER, byref, c_char_p, c_size_t, c_uint, c_void_p

import numpy as np
import pytest

HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2
CLUSTER_DIMENSION = 4


class HipError(RuntimeError):
    pass


class LaunchAttribute(ctypes.Structure):
    _fields_ = (("id", c_uint), ("padding", c_uint), ("value", c_uint * 16))


class LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("lds_bytes", c_uint),
        ("stream", c_void_p),
        ("attributes", POINTER(LaunchAttribute)),
        ("attribute_count", c_uint),
    )


def three(extent):
    return (*np.atleast_1d(extent).tolist(), 1, 1)[:3]


class Buffer:
    """A copy of an array in device memory."""

    def __init__(self, gpu, array):
        array = np.ascontiguousarray(array)
        self.gpu, self.shape, self.dtype = gpu, array.shape, array.dtype
        self.pointer = c_void_p()
        gpu.call("hipMalloc", byref(self.pointer), c_size_t(array.nbytes))
        host = c_void_p(array.ctypes.data)
        gpu.call("hipMemcpy", self.pointer, host, c_size_t(array.nbytes), HOST_TO_DEVICE)

    def read(self):
        array = np.empty(self.shape, self.dtype)
        host = c_void_p(array.ctypes.data)
        self.gpu.call("hipMemcpy", host, self.pointer, c_size_t(array.nbytes), DEVICE_TO_HOST)
        return array


def encode(value):
    """A Buffer is a pointer, a float is an f32 and an int is 32 bits."""
    if isinstance(value, Buffer):
        return bytes(value.pointer)
    return np.float32(value).tobytes() if isinstance(value, float) else np.uint32(value).tobytes()


def arguments_at(size, values):
    """A block of `size` bytes with each value at its offset and zeros elsewhere."""
    block = bytearray(size)
    for offset, value in values.items():
        data = encode(value)
        block[offset : offset + len(data)] = data
    return bytes(block)


def arguments(*values):
    """The values in order, each at its natural alignment."""
    block = b""
    for data in map(encode, values):
        block += bytes(-len(block) % len(data)) + data
    return block


class Module:
    def __init__(self, gpu, code):
        self.gpu = gpu
        self.code = code  # ROCm 6 keeps the pointer.
        self.handle = c_void_p()
        gpu.call("hipModuleLoadData", byref(self.handle), c_char_p(code))

    def run_with_race(self, finding, *launch):
        """For a kernel with a real race: requires that finding, then runs without the checks."""
        if not self.gpu.is_emulated:
            return self.run(*launch)
        with pytest.raises(HipError, match=f"(?s)data-race.*{finding}"):
            self.run(*launch)
        self.gpu.call("flycEmuSetOption", 0, b"sanitize", ctypes.c_int64(0))
        try:
            return self.run(*launch)
        finally:
            self.gpu.call("flycEmuSetOption", 0, b"sanitize", ctypes.c_int64(1))

    def run(self, symbol, grid, block, kernargs, lds_bytes=0, cluster=None):
        """Launches a kernel and waits for it. A sanitizer's finding raises HipError."""
        function = c_void_p()
        self.gpu.call("hipModuleGetFunction", byref(function), self.handle, symbol.encode())
        data = ctypes.create_string_buffer(kernargs, len(kernargs))
        size = c_size_t(len(kernargs))
        extra = (c_void_p * 5)(1, ctypes.addressof(data), 2, ctypes.addressof(size), 3)
        if cluster:
            attribute = ctypes.pointer(LaunchAttribute(CLUSTER_DIMENSION, 0, three(cluster)))
            config = LaunchConfig(three(grid), three(block), lds_bytes, None, attribute, 1)
            self.gpu.call("hipDrvLaunchKernelEx", byref(config), function, None, extra)
        else:
            shape = (*three(grid), *three(block))
            self.gpu.call("hipModuleLaunchKernel", function, *shape, lds_bytes, None, None, extra)
        self.gpu.call("hipDeviceSynchronize")


class Gpu:
    """Device 0 of a HIP library."""

    def __init__(self, library):
        self.library = ctypes.CDLL(library)
        self.library.hipGetErrorName.restype = c_char_p
        self.is_emulated = hasattr(self.library, "flycEmuLastError")
        self.buffers = []
        self.call("hipInit", 0)
        properties = ctypes.create_string_buffer(4096)
        self.call("hipGetDevicePropertiesR0600", properties, 0)
        self.arch = re.match(rb"gfx\w+", properties.raw[1160:]).group().decode()
        self.wave_size = 64 if self.arch.startswith("gfx9") else 32

    def call(self, name, *values):
        if status := getattr(self.library, name)(*values):
            message = f"{name}: {self.library.hipGetErrorName(status).decode()}"
            if self.is_emulated:
                self.library.flycEmuLastError.restype = c_char_p
                message += "\n" + self.library.flycEmuLastError().decode()
            raise HipError(message)

    def load(self, code):
        return Module(self, code)

    def upload(self, array):
        self.buffers.append(Buffer(self, array))
        return self.buffers[-1]

    def poisoned(self, shape, dtype):
        """An output whose bytes are all ones: NaN or -1."""
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        return self.upload(np.full(size, 0xFF, np.uint8).view(dtype).reshape(shape))

    def free_all(self):
        while self.buffers:
            self.call("hipFree", self.buffers.pop().pointer)
