"""What the NVIDIA benchmarks run. Each case is one artifact, which is named after it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

ARCH = "sm_90"
ROW_KERNELS = ("softmax", "rmsnorm", "layernorm")
QWEN = {"H": 2048, "I": 512, "E": 256, "topk": 8}


@dataclass
class Case:
    kernel: str
    settings: dict[str, Any]
    """Parameters and sizes, as `flyc compile` takes them."""

    @property
    def name(self) -> str:
        return "-".join([self.kernel, *(f"{key}_{value}" for key, value in self.settings.items())])

    def artifact(self, folder: Path) -> Path:
        return folder / f"{self.name}.hsaco"


def case(kernel: str, **settings: Any) -> Case:
    return Case(kernel, settings)


def _small_rows(kernel: str) -> list[Case]:
    return [
        case(kernel, M=37, N=8192),
        case(kernel, M=37, N=96, dtype="f16"),
        case(kernel, M=5, N=1501),
        case(kernel, M=300, N=1, dtype="f32"),
        case(kernel, M=3, N=70000, dtype="f32"),
    ]


LAUNCH = case("vector_add", n=5003)

# Small enough for compute-sanitizer. Most sizes do not divide by a tile.
SMALL = [
    LAUNCH,
    *(small for kernel in ROW_KERNELS for small in _small_rows(kernel)),
    *(case("gemm", dtype=dtype, M=77, N=208, K=400) for dtype in ("bf16", "f16")),
    case("gemm", M=300, N=528, K=1024),
    case("gemm", M=300, N=528, K=1024, tile_m=256, tile_n=160, waves_m=4, waves_n=2),
    case("gemm", M=19, N=75, K=131, preshuffled=False),
    case("gemm", M=1, N=64, K=2048, bias=True, activation="silu"),
    case("gemm", M=13, N=256, K=4096, split_k=4),
    case("attention", B=2, H=4, Hkv=2, Sq=200, Sk=333, D=128, causal=True),
    case("attention", B=1, H=2, Hkv=2, Sq=150, Sk=70, D=64, causal=True),
    case("attention", B=2, H=2, Hkv=1, Sq=77, Sk=130, D=64, causal=False, dtype="f16"),
    case("attention", B=1, H=2, Hkv=2, Sq=130, Sk=130, D=256, causal=False),
    case("moe", M=3, H=512, I=128, E=16, topk=4, path="direct"),
    case("moe", M=1, H=2048, I=512, E=9, topk=8, path="direct"),
    case("moe", M=45, H=512, I=128, E=16, topk=4, path="general"),
    case("moe", M=45, H=512, I=128, E=16, topk=4, path="general", layout="shuffled"),
]

TIMED = [
    *(case(kernel, M=32768, N=8192) for kernel in ROW_KERNELS),
    *(case("moe", M=tokens, **QWEN, path="direct") for tokens in (1, 2, 3, 4)),
    case("gemm", M=16, N=40960, K=5120),
    case("gemm", M=5120, N=5120, K=8320),
    case("attention", B=2, H=16, Hkv=16, Sq=4096, Sk=4096, D=128, causal=True),
]
