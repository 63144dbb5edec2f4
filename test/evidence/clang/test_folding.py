"""Instructions with no equivalent in C give what LLVM's constant folder says that they give."""

import numpy as np
from hip import arguments

SAMPLES = 64

# Of three 32-bit words and a double.
EXPRESSIONS = [
    "__builtin_amdgcn_perm(a, b, c & 0x0f0f0f0f)",
    "__builtin_amdgcn_ubfe(a, b % 32, c % 32)",
    "(u32)__builtin_amdgcn_sbfe(a, b % 16, c % 16)",
    "ofF32(__builtin_amdgcn_fmed3f(asF32(a), asF32(b), asF32(c)))",
    "ofF32(__builtin_amdgcn_fractf(asF32(a & 0xc3ffffff)))",
    "ofF64(__builtin_amdgcn_fract(wide))",
    "ofF32(__builtin_amdgcn_frexp_mantf(asF32(a >> b % 16)))",
    "(u32)__builtin_amdgcn_frexp_expf(asF32(a >> b % 16))",
    "__builtin_amdgcn_classf(asF32(a >> b % 32 << c % 32), c)",
    "PUN(u32, Pair, __builtin_amdgcn_cvt_pkrtz(asF32(a & 0xb7ffffff), asF32(b & 0x47ffffff)))",
    "ofF32(__builtin_amdgcn_cvt_off_f32_i4(a))",
    "ofF64(__builtin_amdgcn_trig_preop(wide, a % 3))",
    "wholeQuads(__builtin_amdgcn_readfirstlane(a & b & c))",
    "quadMask(__builtin_amdgcn_readfirstlane(a & b & c))",
    "replicateBits(__builtin_amdgcn_readfirstlane(a))",
]

PRELUDE = """
#include "case.h"
typedef VECTOR(__fp16, 2) Pair;
u32 wholeQuads(u32) __asm__("llvm.amdgcn.s.wqm.i32");
u32 quadMask(u32) __asm__("llvm.amdgcn.s.quadmask.i32");
u64 replicateBits(u32) __asm__("llvm.amdgcn.s.bitreplicate");
"""


def source_for(expression, index, samples):
    """Two kernels, of which only the second shows LLVM the inputs."""
    name = f"case{index}"
    calls = ", ".join(f"{name}({a}U, {b}U, {c}U)" for a, b, c in samples)
    return f"""
    static inline __attribute__((always_inline)) u64 {name}(u32 a, u32 b, u32 c) {{
      [[maybe_unused]] const f64 wide = asF64((u64)b << 32 | c);
      return {expression};
    }}
    KERNEL executed{index}(const GLOBAL u32 *in, GLOBAL u64 *out) {{
      out[GROUP] = {name}(in[3 * GROUP], in[3 * GROUP + 1], in[3 * GROUP + 2]);
    }}
    KERNEL folded{index}(GLOBAL u64 *out) {{
      const u64 results[] = {{{calls}}};
      _Pragma("unroll") for (int i = 0; i < {len(samples)}; ++i) {{
        if (!__builtin_constant_p(results[i]))
          notFolded();
        out[i] = results[i];
      }}
    }}
    """


def test_builtins(gpu, toolchain, rng):
    samples = rng.integers(0, 1 << 32, (SAMPLES, 3), np.uint32)
    guard = 'void notFolded(void) __attribute__((error("LLVM did not fold this")));'
    sources = (source_for(text, i, samples) for i, text in enumerate(EXPRESSIONS))
    module = gpu.load(toolchain.for_gpu(PRELUDE + guard + "".join(sources)))
    for i, text in enumerate(EXPRESSIONS):
        executed, folded = gpu.poisoned(SAMPLES, np.uint64), gpu.upload(np.zeros(SAMPLES, "u8"))
        module.run(f"executed{i}", SAMPLES, 1, arguments(gpu.upload(samples), executed))
        module.run(f"folded{i}", 1, 1, arguments(folded))
        np.testing.assert_array_equal(executed.read(), folded.read(), text)
