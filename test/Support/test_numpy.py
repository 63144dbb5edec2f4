"""Checks .npy files against NumPy, and the narrow floats against ml_dtypes."""

import os
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

BUILD = Path(os.environ.get("FLYC_BUILD_DIR", Path(__file__).resolve().parents[2] / "build"))

NATIVE = {
    "boolean": "b1",
    **{f"{kind}{8 * size}": f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": f"f{size}" for size in (2, 4, 8)},
}
NARROW = {
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "e8m0": ml_dtypes.float8_e8m0fnu,
    "f4e2m1": ml_dtypes.float4_e2m1fn,
    "i4": ml_dtypes.int4,
}


class Copier:
    """Has flyc read a file and write it out again."""

    def __init__(self, folder):
        self.source = folder / "in.npy"
        self.target = folder / "out.npy"

    def run(self, content, *types):
        if isinstance(content, bytes):
            self.source.write_bytes(content)
        elif content is not None:
            np.save(self.source, content)
        command = [BUILD / "test/bin/copy_npy", self.source, self.target, *types]
        return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)

    def copy(self, content, *types):
        result = self.run(content, *types)
        assert result.returncode == 0, result.stderr
        return np.load(self.target)

    def error(self, content, *types):
        result = self.run(content, *types)
        assert result.returncode == 1
        return result.stderr


@pytest.fixture
def flyc(tmp_path):
    return Copier(tmp_path)


def with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + data


def every_code(name):
    bits = 4 if name in ("f4e2m1", "i4") else 16 if name == "bf16" else 8
    return np.arange(1 << bits).astype("u2" if bits == 16 else "u1").view(NARROW[name])


@pytest.mark.parametrize("name", NATIVE)
def test_reads_every_order_and_version(flyc, name):
    values = np.random.default_rng(1).uniform(-3, 100, (2, 3, 5)).astype("i8")
    values = (values % 2 if name == "boolean" else values).astype(NATIVE[name])
    for version, byte_order, axis_order in [(1, ">", "C"), (2, "<", "F"), (3, ">", "F")]:
        stored = values.astype(byte_order + NATIVE[name], order=axis_order)
        with flyc.source.open("wb") as file:
            np.lib.format.write_array(file, stored, version=(version, 0))
        np.testing.assert_array_equal(flyc.copy(None, name), values, strict=True)


@pytest.mark.parametrize("shape", [(), (0,), (1,), (7,), (3, 0, 2), (1,) * 30, (700, 700)])
def test_keeps_any_shape(flyc, shape):
    values = np.random.default_rng(1).random(shape, "f4")
    np.testing.assert_array_equal(flyc.copy(values), values, strict=True)
    assert (flyc.target.stat().st_size - values.nbytes) % 64 == 0


@pytest.mark.parametrize("name", NARROW)
def test_narrow_types_travel_and_decode_as_in_ml_dtypes(flyc, name):
    codes = np.asfortranarray(every_code(name).reshape(4, -1))
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(flyc.copy(codes, name, "f64"), codes.astype("f8"))
    written = flyc.copy(codes, name)
    assert written.dtype.names == (name,)
    assert written.view(NARROW[name]).tobytes() == codes.tobytes()
    assert flyc.run(flyc.target.read_bytes()).stdout == f"{name}[4, {codes.shape[1]}]\n"


@pytest.mark.parametrize("name", [name for name in NARROW if name != "i4"])
def test_rounds_as_ml_dtypes_does(flyc, name):
    # Every bf16 value, which includes each tie of the smaller types, with bf16's own ties and
    # the floats on either side of both.
    low_halves = np.array([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF], "u4")
    values = (np.arange(1 << 16, dtype="u4")[:, None] << 16 | low_halves).ravel().view("f4")
    if name == "f4e2m1":
        values = values[~np.isnan(values)]  # It has no NaN, and the substitute is a free choice.
    with np.errstate(invalid="ignore", over="ignore"):
        expected = values.astype(NARROW[name])
        numbers = ~np.isnan(expected)
        actual = flyc.copy(values, "f32", name).view(NARROW[name])
        np.testing.assert_array_equal(np.isnan(actual), ~numbers)
    assert actual[numbers].tobytes() == expected[numbers].tobytes()


def test_unsigned_integers_hold_the_bits_of_an_expected_type(flyc):
    assert flyc.copy(np.array([0x3FC0], ">u2"), "bf16", "f32").tolist() == [1.5]
    assert flyc.copy(np.array([0x38], "u1"), "f8e4m3fnuz", "f32").tolist() == [0.5]
    packed = np.array([[0xF1], [0x27]], "u1")
    assert flyc.copy(packed, "f4e2m1", "f32").tolist() == [[0.5, -6], [6, 1]]
    assert flyc.copy(packed, "i4", "f32").tolist() == [[1, -1], [7, 2]]


def test_never_guesses_or_converts_a_type(flyc):
    assert flyc.run(np.ones(2, ml_dtypes.bfloat16)).stdout == "bf16[2]\n"
    fp8 = np.ones(2, ml_dtypes.float8_e4m3fn)
    assert "the element type must be given" in flyc.error(fp8)
    assert "holds untyped bytes, but bf16 is expected" in flyc.error(fp8, "bf16")
    assert "item 0 is 0x38, which is not one f4e2m1" in flyc.error(fp8, "f4e2m1")
    assert "holds f64, but f32 is expected" in flyc.error(np.ones(2), "f32")
    assert "holds u16, but f16 is expected" in flyc.error(np.ones(2, "u2"), "f16")
    assert "(or its bits, as u16)" in flyc.error(np.ones(2, "f4"), "bf16")
    ocp = flyc.copy(fp8, "f8e4m3")
    assert "holds f8e4m3, but f8e4m3fnuz is expected" in flyc.error(ocp, "f8e4m3fnuz")


def test_a_file_cut_anywhere_is_truncated(flyc):
    flyc.copy(np.arange(3, dtype="f4"))
    whole = flyc.source.read_bytes()
    for length in [*range(1, 12), 64, 127, 128, len(whole) - 1]:
        assert f"cannot read {flyc.source}: it is truncated" in flyc.error(whole[:length])
    assert "f32[3] takes 12 bytes, but only 11 are there" in flyc.error(whole[:-1])
    assert "more data follows its f32[3]" in flyc.error(whole + b"\0")


def test_reads_a_header_in_another_style(flyc):
    header = '{"shape":(2L,1L),"fortran_order":False,"descr":"|u1"}'
    assert flyc.copy(with_header(header, b"\x05\x06")).tolist() == [[5], [6]]


def shaped(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file or directory"),
        (b"", "it is empty"),
        (b"1,2,3\n", "not a .npy file"),
        (b"PK\x03\x04", "zip archive"),
        (b"\x93NUMPY\x04\x00", "format version is 4.0"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "the header takes 4294967295 bytes"),
        (with_header("[]"), "expected '{' at character 0"),
        (with_header("{'descr"), "expected a quoted string"),
        (with_header("{'descr': '<f4', 'shape': ()}"), "lacks the key 'fortran_order'"),
        (with_header("{'shape': (), 'shape': ()}"), "has the key 'shape' twice"),
        (with_header("{'size': 1}"), "unknown key 'size'"),
        (shaped("(-1,)"), "expected an extent"),
        (shaped(f"({2**64},)"), "expected an extent"),
        (shaped(f"({2**40}, {2**40})"), "too many elements"),
        (shaped(f"({2**50},)"), "it is truncated"),
        (np.ones(2, "c8"), "element type '<c8' is not supported"),
        (np.array([{}]), "element type '|O' is not supported"),
        (np.ones(2, "f4,f4"), "records, not numbers"),
        (np.ones(2, [("x", "f4")]), "records, not numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_names_what_is_wrong_with_a_file(flyc, content, message):
    assert message in flyc.error(content)


def test_names_a_path_that_cannot_be_used(flyc):
    flyc.target = flyc.target / "missing" / "out.npy"
    assert f"cannot write {flyc.target}" in flyc.error(np.ones(2))
    flyc.source = flyc.source.parent
    assert "Is a directory" in flyc.error(None)
