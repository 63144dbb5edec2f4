"""Runs lines of assembly on one wave whose first registers hold given values."""

import numpy as np
from hip import arguments

# Enough wait states for any pair of instructions, so that these run on a real GPU too.
GAP = r"\n s_nop 7\n" + r"v_nop\n" * 9


def source_of(texts, registers, wave_size):
    """One kernel, which runs the text that `which` picks."""
    width = min(registers, 32)
    parts = range(registers // width)
    operands = ", ".join(f'"+{{v[{i * width}:{(i + 1) * width - 1}]}}"(own[{i}])' for i in parts)
    restore = "s_mov_b64 exec, -1" if wave_size == 64 else "s_mov_b32 exec_lo, -1"
    cases = (
        f'if (which == {i}) __asm__ volatile("{GAP.join(["", *text.split(";"), restore, ""])}"'
        f' : {operands} :: "s20", "s21", "vcc", "scc");'
        for i, text in enumerate(texts)
    )
    return f"""
    #include "case.h"
    typedef VECTOR(u32, {width}) Registers;
    KERNEL snippets(GLOBAL Registers (*lanes)[{len(parts)}], u32 which) {{
      Registers own[{len(parts)}];
      for (int i = 0; i < {len(parts)}; ++i)
        own[i] = lanes[LANE][i];
      {" else ".join(cases)}
      for (int i = 0; i < {len(parts)}; ++i)
        lanes[LANE][i] = own[i];
    }}
    """


class Snippets:
    """Each text has semicolons between its instructions, and may also use s20 and s21."""

    def __init__(self, gpu, toolchain, texts, registers=4, wave_size=None):
        self.gpu, self.texts, self.registers = gpu, list(texts), registers
        self.wave_size = wave_size or gpu.wave_size
        flags = ["-mwavefrontsize64"] * (self.wave_size == 64)
        source = source_of(texts, registers, self.wave_size)
        self.module = gpu.load(toolchain.for_gpu(source, *flags))

    def run(self, text, inputs):
        """`inputs` maps a first register to an array with a row for each lane. Returns all."""
        lanes = np.zeros((self.wave_size, 4 * self.registers), np.uint8)
        for first, values in inputs.items():
            data = np.ascontiguousarray(values).reshape(self.wave_size, -1).view(np.uint8)
            lanes[:, 4 * first :][:, : data.shape[1]] = data
        buffer = self.gpu.upload(lanes)
        self.module.run("snippets", 1, self.wave_size, arguments(buffer, self.texts.index(text)))
        return buffer.read().view(np.uint32)
