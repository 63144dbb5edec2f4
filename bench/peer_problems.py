"""The problems on which the library is tuned and compared: FlyDSL's published ones, and others."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Problem:
    kernel: str
    arch: str
    settings: dict[str, Any]

    def words(self) -> list[str]:
        return [self.kernel, *(f"{name}={value}" for name, value in self.settings.items())]

    def sizes(self, *names: str) -> list[int]:
        return [self.settings[name] for name in names]

    @property
    def is_causal(self) -> bool:
        return self.settings.get("causal") == "true"

    @property
    def flops(self) -> int:
        s = self.settings
        if self.kernel == "gemm":
            return int(2 * s["M"] * s["N"] * s["K"])
        if self.kernel == "attention":
            return int((2 if self.is_causal else 4) * s["B"] * s["H"] * s["Sq"] * s["Sk"] * s["D"])
        if self.kernel == "moe":
            return int(6 * s["M"] * s["topk"] * s["H"] * s["I"])
        return 0

    @property
    def title(self) -> str:
        s = self.settings
        if self.kernel == "gemm":
            shape = f"{s['dtype']} {s['M']}x{s['N']}x{s['K']}"
        elif self.kernel == "attention":
            mask = " causal" if self.is_causal else ""
            shape = f"{s['dtype']}{mask} B={s['B']} H={s['H']} D={s['D']}"
        else:
            words = (f"{name}={value}" for name, value in s.items() if isinstance(value, int))
            shape = " ".join((s.get("dtype", ""), *words)).strip()
        return f"{self.arch} {self.kernel} {shape}"


def gemms() -> Iterator[Problem]:
    wide, long, cube = (5120, 5120, 8320), (9728, 8192, 8320), (8192, 8192, 8192)
    skinny = [(16, 40960, 5120), (16, 77824, 5120), (256, 2112, 7168), (512, 2112, 7168)]
    batches = [(m, 8192, 8192) for m in (32, 64, 128, 1024)]
    shapes = {
        ("gfx942", "fp8"): [*skinny, wide, long],
        ("gfx942", "int8"): [long],
        ("gfx942", "int4"): [long],
        ("gfx942", "bf16"): [wide],
        ("gfx950", "bf16"): [wide, cube],
        ("gfx950", "fp8"): [wide, long, cube],
        ("gfx950", "a8w4"): [*batches, cube],
        ("gfx950", "mxfp4"): [*batches, cube, (16384, 16384, 16384)],
        ("gfx1201", "bf16"): [(4096, 4096, 4096)],
        ("gfx1250", "mxfp4"): [cube],
    }
    for (arch, dtype), sizes in shapes.items():
        for m, n, k in sizes:
            yield Problem("gemm", arch, {"dtype": dtype, "M": m, "N": n, "K": k})


def attentions() -> Iterator[Problem]:
    published = ((2, 32), (4, 8), (1, 16))
    for arch, dtype, size, causal, shapes in (
        ("gfx950", "bf16", 128, "true", published),
        ("gfx950", "bf16", 128, "false", published),
        ("gfx950", "bf16", 192, "true", published),
        ("gfx950", "bf16", 256, "true", published[:1]),
        ("gfx950", "fp8", 192, "false", [(2, 16)]),
        ("gfx942", "bf16", 128, "true", published[:1]),
    ):
        for batch, heads in shapes:
            sizes = {"B": batch, "H": heads, "Hkv": heads, "Sq": 8192, "Sk": 8192}
            yield Problem("attention", arch, {"dtype": dtype, "D": size, "causal": causal, **sizes})


def layers() -> Iterator[Problem]:
    for arch, dtype, layout, (h, i, e, topk), tokens in (
        ("gfx1201", "bf16", "canonical", (2048, 512, 256, 8), (1, 4, 16)),
        ("gfx942", "fp8", "shuffled", (6144, 1024, 128, 8), (64,)),
        ("gfx942", "fp8", "shuffled", (8192, 8192, 16, 4), (32768,)),
        ("gfx950", "mxfp4", "interleaved", (7168, 256, 257, 9), (16, 2048, 32768)),
        ("gfx950", "mxfp4", "interleaved", (7168, 2048, 32, 8), (16, 2048, 32768)),
    ):
        for m in tokens:
            sizes = {"M": m, "H": h, "I": i, "E": e, "topk": topk}
            yield Problem("moe", arch, {"dtype": dtype, "layout": layout, **sizes})


def problems() -> Iterator[Problem]:
    yield from gemms()
    yield from attentions()
    yield from layers()
    yield Problem("softmax", "gfx950", {"M": 16384, "N": 4096})
    yield Problem("rmsnorm", "gfx950", {"M": 16384, "N": 4096})
    yield Problem("vector_add", "gfx950", {"n": 1 << 26})
