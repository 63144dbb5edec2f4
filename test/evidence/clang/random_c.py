"""Random C expressions with no undefined behaviour, which reach patterns that nobody thought of."""

import random

INTEGERS = ("u8", "i8", "u16", "i16", "u32", "i32", "u32", "i32", "u64", "i64")
FLOATS = ("f16", "f32", "f32", "f64")
CONSTANTS = (0, 1, 2, 15, 64, 65, -1, -16, -17, 255, 0xFF00, 0x7FFF, 0xFFFFFF, 0x80000000, 1 << 40)
FLOAT_CONSTANTS = (0.5, 1.0, -2.0, 4.0, 0.15915494, 3.0, -0.0, 1000.0)


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def word(self):
        return f"({self.random.choice('abc')} >> {self.random.choice((0, 0, 8, 16, 24, 32, 48))})"

    def condition(self, depth):
        operator = self.random.choice(("<", "<=", "==", "!=", ">", ">="))
        kind = self.random.choice(INTEGERS + FLOATS)
        return f"({self.value(kind, depth)} {operator} {self.value(kind, depth)})"

    def integer(self, kind, depth):
        pick = self.random.choice
        if depth == 0:
            return self.word() if self.random.random() < 0.8 else f"{pick(CONSTANTS)}LL"
        x, y = self.value(kind, depth - 1), self.value(kind, depth - 1)
        bits = int(kind[1:])
        return pick(
            (
                f"{x} {pick('+-*')} {y}",
                f"{x} {pick('+-*')} {y}",
                f"{x} {pick('&|^')} {pick(('', '~'))}{y}",
                f"{x} {pick(('<<', '>>'))} ({y} & {bits - 1})",
                f"{x} {pick(('<<', '>>'))} {self.random.randrange(bits)}",
                f"__builtin_elementwise_{pick(('min', 'max', 'add_sat', 'sub_sat'))}({x}, {y})",
                f"{self.condition(depth - 1)} ? {x} : {y}",
                f"{x} {pick('+-')} {self.condition(depth - 1)}",
                self.value(pick(INTEGERS), depth - 1),
            )
        )

    def real(self, kind, depth):
        pick = self.random.choice
        if depth == 0:
            word = self.word() if kind != "f64" else pick("abc")
            return (
                f"as{kind.upper()}({word})" if self.random.random() < 0.8 else pick(FLOAT_CONSTANTS)
            )
        x, y = self.value(kind, depth - 1), self.value(kind, depth - 1)
        return pick(
            (
                f"{x} {pick('+-*')} {y}",
                f"{x} {pick('+-*')} {y}",
                f"-{x}",
                f"__builtin_elementwise_{pick(('abs', 'abs', 'floor', 'trunc'))}({x})",
                f"{self.condition(depth - 1)} ? {x} : {y}",
                self.value(pick(INTEGERS[:4]), depth - 1),
                # Widening only: LLVM fuses a narrowing with the product before it.
                self.value(pick(FLOATS[: FLOATS.index(kind) + 1]), depth - 1),
            )
        )

    def value(self, kind, depth):
        return f"({kind})({(self.real if kind in FLOATS else self.integer)(kind, depth)})"

    def result(self):
        kind = self.random.choice(INTEGERS + FLOATS)
        value = self.value(kind, 3)
        return f"of{kind.upper()}({value})" if kind in FLOATS else value


def random_cases(seed, count):
    generator = Generator(seed)
    pairs = ((generator.result(), generator.result()) for _ in range(count))
    cases = (f"CASE(random_{i}) {{ return mix({x}, {y}); }}" for i, (x, y) in enumerate(pairs))
    return '#pragma clang diagnostic ignored "-Weverything"\n#include "case.h"\n' + "\n".join(cases)
