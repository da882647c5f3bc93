"""Accuracy and speed of structure inference, relations and the floating-point filter, each beside a baseline.

python tools/bench/methods.py [structure] [families] [relations] [filter] [relate]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline
from timing import best_s

from hebbfuse.core.arrays import Floats
from hebbfuse.cuf import CausalUpdateFilter, Evidence
from hebbfuse.io.tabular import write_text_table
from hebbfuse.relations import Relation
from hebbfuse.structure import find_driver, find_links

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support import planted

NETWORKS = 100
MONOTONE: dict[str, Callable[[Floats], Floats]] = {
    "x³": lambda x: x**3,
    "tanh 4x": lambda x: np.tanh(4 * x),
    "exp 3x": lambda x: np.exp(3 * x),
    "atan 10x": lambda x: np.arctan(10 * x),
    "log(x + 1.1)": lambda x: np.log(x + 1.1),
}


def cpu_s(job: Callable[[], object], repeats: int = 5) -> float:
    """The least CPU time of a few runs, after one that loads the compiled code."""
    job()
    return best_s(job, repeats, time.process_time)


def score_links(name: str, networks: list[planted.Planted]) -> None:
    start = time.process_time()
    found = [find_links(network.channels) for network in networks]
    each_s = (time.process_time() - start) / len(networks)
    pairs = [{frozenset((link.a, link.b)) for link in links} for links in found]
    precision, recall = planted.precision_and_recall(pairs, networks)
    exact = [
        link.lag == network.lags.get((link.a, link.b), -network.lags.get((link.b, link.a), 0))
        for links, network in zip(found, networks, strict=True)
        for link in links
        if (link.a, link.b) in network.lags or (link.b, link.a) in network.lags
    ]
    print(f"{name}: precision {precision:.3f}, recall {recall:.3f}, exact lags {np.mean(exact):.3f}")
    print(f"  {each_s:.2f} s a network")
    sizes = [planted.correlations(network.channels) for network in networks]
    scores = {
        level: planted.precision_and_recall([{p for p in size if size[p] > level} for size in sizes], networks)
        for level in np.arange(0.05, 1, 0.05)
    }
    level = max(scores, key=lambda level: np.prod(scores[level]) / max(sum(scores[level]), 1e-9))
    print(f"  best correlation threshold, {level:.2f}: precision {scores[level][0]:.3f}, recall {scores[level][1]:.3f}")


def families() -> None:
    for name, family in planted.FAMILIES.items():
        score_links(name, [planted.family_network(seed, family) for seed in range(NETWORKS // 2)])


def structure() -> None:
    score_links(f"{NETWORKS} networks", [planted.random_network(seed) for seed in range(NETWORKS)])
    rng = np.random.default_rng(0)
    false = sum(bool(find_links({str(k): planted.unrelated(rng, 3000) for k in range(8)})) for _ in range(NETWORKS))
    print(f"  sets of 8 unrelated, mostly drifting channels with any link: {false} of {NETWORKS}")
    candidates = {str(k): planted.unrelated(rng, 5000) for k in range(14)} | {"x": planted.wander(rng, 5000, [0.95])}
    target = np.roll(candidates["x"], 12) + rng.normal(size=5000)
    print(f"  driver among 15 channels of 5,000 samples: {cpu_s(lambda: find_driver(target, candidates, 50)):.3f} s")


def relations() -> None:
    rng, grid = np.random.default_rng(0), np.linspace(-1, 1, 2001)
    x = rng.uniform(-1, 1, 13_000)
    print("worst decode error, % of the range, 100 neurons (baseline: the means of 100 equal bins, joined by lines)")
    for name, curve in MONOTONE.items():
        bins = ((x + 1) * 50).astype(int)
        centres, means = (np.bincount(bins, values) / np.bincount(bins) for values in (x, curve(x)))
        binned = make_interp_spline(centres, means, k=1)(grid)
        ours = Relation.learn(x, curve(x), 100).decode(grid).mean
        errors = [100 * np.abs(guess - curve(grid)).max() / np.ptp(curve(grid)) for guess in (ours, binned)]
        print(f"  {name:14}{errors[0]:.3f} ({errors[1]:.3f})")
    for samples, neurons in ((3000, 12), (3000, 32), (13_000, 100), (1_000_000, 100)):
        x = rng.uniform(-1, 1, samples)
        learn = partial(Relation.learn, x, x**3 + rng.normal(0, 0.1, samples), neurons)
        print(f"learning {neurons} x {neurons} neurons from {samples:,} samples: {1e3 * cpu_s(learn, 3):.1f} ms")


def causal_filter() -> None:
    claims, unit = np.random.default_rng(0).normal(size=(5000, 3)), np.eye(3)
    noise, still = 0.01 * unit, np.zeros(3)

    def causal() -> None:
        belief = CausalUpdateFilter(3, [2])
        for claim in claims:
            belief.predict(still, noise)
            belief.update([Evidence(claim, unit)])

    def kalman() -> None:
        mean, covariance = still, unit
        for claim in claims:
            covariance = covariance + noise
            gain = covariance @ np.linalg.inv(covariance + unit)
            mean, covariance = mean + gain @ (claim - mean), covariance - gain @ covariance

    ours, theirs = (1e6 * cpu_s(job) / len(claims) for job in (causal, kalman))
    print(f"a three-dimensional filter step: {ours:.1f} µs (a Kalman filter in numpy: {theirs:.1f} µs)")


def relate() -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        for rows in (3000, 30_000, 300_000):
            channels = planted.random_network(0, rows).channels
            write_text_table(table, channels)
            start = time.perf_counter()
            subprocess.run([sys.executable, "-m", "hebbfuse", "relate", table], check=True, capture_output=True)
            print(f"hebbfuse relate, {len(channels)} columns of {rows:,} rows: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    parts = {
        "structure": structure,
        "families": families,
        "relations": relations,
        "filter": causal_filter,
        "relate": relate,
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
