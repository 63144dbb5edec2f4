"""Fits the timing model to times that AMD measured, or validates it on code objects kept from it.

    python bench/calibrate.py fit TIMES.csv --aiter AITER
    python bench/calibrate.py validate TIMES.csv --aiter AITER [--plot FILE.png]

docs/estimate.md describes the table and the method. It needs SciPy, and Matplotlib to plot.
`validate` exits with 1 if the median error is over 10%, or the 90th percentile over 25%.
"""

import argparse
import csv
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from recordings import Emulator
from scipy.optimize import least_squares
from vendor_launches import Gemm

Floats = NDArray[np.float64]

# Shorter runs differ by 8% from one measurement to the next.
SHORTEST_MICROSECONDS = 10
FITTED_ROWS_PER_CODE_OBJECT = 30
LARGEST_MEDIAN, LARGEST_TAIL = 0.10, 0.25


@dataclass(frozen=True)
class Product:
    name: str
    # From the data sheets: dense 16-bit TFLOP/s, and TB/s.
    teraflops: float
    bandwidth: float


PRODUCTS = {
    ("gfx942", 304): Product("MI300X", 1307, 5.3),
    ("gfx942", 80): Product("MI308X", 232, 5.3),
    ("gfx950", 256): Product("MI355X", 2500, 8.0),
}

# Where the fit starts, and what it is drawn back to. The first part is "" where all products share
# the value.
PRIORS = {
    ("", "launchMicroseconds"): 2,
    ("", "fillMicroseconds"): 2,
    ("", "missNanoseconds"): 300,
    ("", "loadedMissNanoseconds"): 200,
    ("", "sharedMissExponent"): 0.2,
    ("", "writeBackShare"): 0.5,
    ("", "l2LatencyCycles"): 250,
    ("", "l2BytesPerCycle"): 48,
    ("", "bytesInFlight"): 32768,
    ("", "ldsLatencyCycles"): 64,
    ("", "queueCycles"): 128,
    ("", "memoryIssueCycles"): 8,
    ("", "barrierCycles"): 24,
    ("", "workgroupStartCycles"): 500,
    ("MI300X", "throttle"): 0.4,
    ("MI308X", "throttle"): 0.05,
    ("MI308X", "memoryBandwidth"): 3,
    ("MI308X", "fabricBandwidth"): 4,
    ("MI308X", "atomicBandwidth"): 1,
    ("MI355X", "throttle"): 0.4,
    ("MI355X", "memoryBandwidth"): 6.4,
    ("MI355X", "fabricBandwidth"): 12,
    ("MI355X", "atomicBandwidth"): 2,
}


@dataclass(frozen=True)
class Row:
    name: str
    target: str
    product: Product
    gemm: Gemm
    microseconds: float


def read_rows(table: Path, aiter: Path) -> list[Row]:
    with table.open(newline="") as file:
        entries = [entry for entry in csv.DictReader(file) if entry["same_binary"] == "yes"]
    rows = []
    for entry in entries:
        m, n, k, slices = (int(entry[column]) for column in ("M", "N", "K", "splitK"))
        out_bytes = 4 if entry["out_dtype"] == "f32" else 2
        gemm = Gemm(aiter / entry["code_object"], m, n, k, slices, out_bytes, entry["bias"] == "1")
        product = PRODUCTS[entry["target"], int(entry["cu_num"])]
        rows.append(Row(entry["code_object"], entry["target"], product, gemm, float(entry["us"])))
    return rows


def split(rows: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """The rows to fit, and those of every third code object in the order of their paths."""
    held_out = sorted({row.name for row in rows})[2::3]
    seen = [row for row in rows if row.name not in held_out]
    return seen, [row for row in rows if row.name in held_out]


def by_code_object(rows: Sequence[Row]) -> dict[tuple[str, str], list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.product.name, row.name].append(row)
    return dict(sorted(groups.items()))


def thinned(rows: Sequence[Row]) -> list[Row]:
    """Rows of each code object, evenly spread over its times, so that none dominates."""
    kept = []
    for group in by_code_object(rows).values():
        group.sort(key=lambda row: row.microseconds)
        count = min(len(group), FITTED_ROWS_PER_CODE_OBJECT)
        kept += [group[(2 * i + 1) * len(group) // (2 * count)] for i in range(count)]
    return kept


def measured(rows: Sequence[Row]) -> Floats:
    return np.array([row.microseconds for row in rows])


class Model:
    def __init__(self, emulator: Emulator, rows: Sequence[Row]) -> None:
        self.emulator, self.rows = emulator, rows
        self.recordings = [emulator.record(row.gemm, row.target, row.product.name) for row in rows]
        self.known: dict[tuple[object, ...], float] = {}

    def predict(self, parameters: dict[tuple[str, str], float]) -> Floats:
        times = []
        for row, recording in zip(self.rows, self.recordings, strict=True):
            owners = ("", row.product.name)
            own = {name: value for (owner, name), value in parameters.items() if owner in owners}
            key = (recording.value, *own.items())
            if key not in self.known:
                self.known[key] = self.emulator.microseconds(recording, own)
            times.append(self.known[key])
        return np.array(times)


def fit_factors(predict: Callable[[Floats], Floats], count: int, times: Floats) -> Floats:
    """The factors on `count` priors that bring the predictions nearest to the times."""
    # Doubling a parameter costs as much as an error of 14% in one row.
    pull = 0.2

    def residuals(logarithms: Floats) -> Floats:
        errors = np.log(predict(np.exp(logarithms)) / times)
        return np.concatenate([errors, pull * logarithms])

    def slopes(logarithms: Floats) -> Floats:
        # Times move in small steps, which only a wide difference smooths over.
        step, here = 0.08, residuals(logarithms)
        return np.array([residuals(logarithms + d) - here for d in step * np.eye(count)]).T / step

    result = least_squares(
        residuals, np.zeros(count), slopes, loss="soft_l1", f_scale=0.1, ftol=2e-3, max_nfev=12
    )
    return np.exp(np.asarray(result.x, dtype=np.float64))


def roofline(rows: Sequence[Row], factors: Sequence[float] | Floats = (1, 1, 0)) -> Floats:
    """With factors on the time of the arithmetic and of the traffic, and a launch time."""
    times = []
    for row in rows:
        gemm = row.gemm
        teraflops = row.product.teraflops * 2 / gemm.element_bytes
        traffic = (gemm.m + gemm.n) * gemm.k * gemm.element_bytes + gemm.m * gemm.n * gemm.out_bytes
        computing = 2 * gemm.m * gemm.n * gemm.k / teraflops / 1e6
        moving = traffic / row.product.bandwidth / 1e6
        times.append(max(factors[0] * computing, factors[1] * moving) + factors[2])
    return np.array(times)


def fitted_roofline(seen: Sequence[Row], rows: Sequence[Row]) -> Floats:
    """A roofline whose three factors are fitted, for each product, to the model's own rows."""

    def factors_of(product: Product) -> Floats:
        own = [row for row in seen if row.product == product]
        return fit_factors(lambda factors: roofline(own, factors), 3, measured(own))

    factors = {product: factors_of(product) for product in {row.product for row in rows}}
    return np.concatenate([roofline([row], factors[row.product]) for row in rows])


def errors_of(rows: Sequence[Row], predicted: Floats) -> Floats:
    times = measured(rows)
    return (predicted / times - 1)[times >= SHORTEST_MICROSECONDS]


def print_errors(title: str, rows: Sequence[Row], predicted: Floats) -> None:
    errors = errors_of(rows, predicted)
    if len(errors):
        median, tail = np.percentile(np.abs(errors), [50, 90])
        print(f"{title:<68} {len(errors):4} {median:7.1%} {tail:7.1%} {np.median(errors):+7.1%}")


def report(rows: Sequence[Row], predicted: Floats, seen: Sequence[Row]) -> None:
    print(f"{f'Runs of {SHORTEST_MICROSECONDS} us or more':<68} rows  median    90th    bias")
    times = dict(zip(rows, predicted, strict=True))
    for (product, name), group in by_code_object(rows).items():
        title = f"{product} {Path(name).stem}"
        print_errors(title, group, np.array([times[row] for row in group]))
    print_errors("All: the timing model", rows, predicted)
    print_errors("All: a roofline from the data sheets", rows, roofline(rows))
    print_errors("All: a fitted roofline", rows, fitted_roofline(seen, rows))


def plot(path: Path, rows: Sequence[Row], predicted: Floats) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 5.5), layout="constrained")
    axes = figure.subplots()
    times = measured(rows)
    ends = np.array([times.min() / 1.5, times.max() * 1.5])
    axes.fill_between(ends, ends * 0.75, ends * 1.25, color="0.9", label="within 25%")
    axes.plot(ends, ends, color="0.4", linewidth=0.8)
    axes.plot(times, roofline(rows), "x", color="0.65", markersize=3, label="plain roofline")
    for product, _ in Counter(row.product for row in rows).most_common():
        own = np.array([row.product == product for row in rows])
        axes.plot(times[own], predicted[own], ".", markersize=4, label=f"model, {product.name}")
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=(ends[0] / 3, ends[1]))
    axes.set(xlabel="measured by AMD (µs)", ylabel="estimated (µs)")
    axes.set_title("Code objects that the fit never saw")
    axes.legend()
    figure.savefig(path, dpi=110)


def main() -> int:
    parser = argparse.ArgumentParser(description="Fits or validates the timing model.")
    parser.add_argument("action", choices=["fit", "validate"])
    parser.add_argument("table", type=Path, help="the measured times, as CSV")
    parser.add_argument("--aiter", type=Path, default=os.environ.get("FLYC_AITER_DIR"))
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    parser.add_argument("--plot", type=Path, help="with validate: estimated against measured")
    args = parser.parse_args()
    if not args.aiter or not (args.aiter / "hsa").is_dir():
        parser.error("--aiter or FLYC_AITER_DIR must name a checkout of ROCm/aiter")
    try:
        seen, held_out = split(read_rows(args.table, args.aiter))
    except (OSError, KeyError, ValueError) as error:
        parser.error(f"cannot read {args.table}: {error!r}")
    if not len(errors_of(held_out, measured(held_out))):
        parser.error(f"{args.table} needs runs of 10 us or more for at least three code objects")
    seen = thinned(seen)
    emulator = Emulator(args.build / "lib" / "libflyc_hipemu.so")

    if args.action == "validate":
        predicted = Model(emulator, held_out).predict({})
        report(held_out, predicted, seen)
        if args.plot:
            plot(args.plot, held_out, predicted)
        median, tail = np.percentile(np.abs(errors_of(held_out, predicted)), [50, 90])
        return 0 if median <= LARGEST_MEDIAN and tail <= LARGEST_TAIL else 1

    def scaled(factors: Floats) -> dict[tuple[str, str], float]:
        return dict(zip(PRIORS, factors * list(PRIORS.values()), strict=True))

    model = Model(emulator, seen)
    fitted = scaled(fit_factors(lambda x: model.predict(scaled(x)), len(PRIORS), measured(seen)))
    report(seen, model.predict(fitted), seen)
    print("\nFor lib/Emulator/Timing/Hardware.cpp:")
    for (product, name), value in fitted.items():
        print(f"  {product or 'all':<8}{name:<24}{value:.3g}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
