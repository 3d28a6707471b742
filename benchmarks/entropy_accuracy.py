"""The error of the entropy methods on Gaussian data, and their false positives.

python benchmarks/entropy_accuracy.py
"""

import numpy as np
from scipy.linalg import solve_discrete_lyapunov
from scipy.signal import lfilter

import rootward as rw

SEEDS = range(30)


def series(seed: int, count: int, rows: int, memory: float) -> np.ndarray:
    return lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=(count, rows)))


def transfer_error(gain: float, memory: float) -> tuple[float, float]:
    cov = solve_discrete_lyapunov(np.array([[memory, 0], [gain, memory]]), np.eye(2))
    exact = 0.5 * np.log1p(gain**2 * (cov[0, 0] - cov[0, 1] ** 2 / cov[1, 1]))
    values = []
    for seed in SEEDS:
        a, b = series(seed, 2, 10_000, memory)
        data = np.column_stack([a, b + lfilter([0, gain], [1, -memory], a)])
        values.append(rw.transfer_entropy(data, lags=1, surrogates=0).matrix().iloc[1, 0])
    return exact, np.mean(values) - exact


def mutual_error(correlation: float) -> tuple[float, float]:
    exact = -0.5 * np.log1p(-(correlation**2))
    mixing = np.linalg.cholesky([[1, correlation], [correlation, 1]])
    records = ((mixing @ series(seed, 2, 10_000, 0.5)).T for seed in SEEDS)
    runs = [rw.mutual_information(data, lags=0, surrogates=0) for data in records]
    return exact, np.mean([run.links["strength"][0] for run in runs]) - exact


def main() -> None:
    for gain, memory in (0.0, 0.5), (0.5, 0.5), (0.8, 0.7), (1.0, 0.9):
        exact, error = transfer_error(gain, memory)
        print(f"transfer entropy {exact:.3f}: mean error {error:+.4f}")
    for correlation in 0.5, 0.9:
        exact, error = mutual_error(correlation)
        print(f"mutual information {exact:.3f}: mean error {error:+.4f}")
    for method in rw.transfer_entropy, rw.mutual_information:
        for memory in 0.9, 1.0:
            p = np.ravel([method(series(seed, 6, 1000, memory).T).links["p"] for seed in SEEDS])
            print(
                f"{method.__name__}, memory {memory}: {np.mean(p < 0.05):.3f} of {p.size} p < 0.05"
            )


if __name__ == "__main__":
    main()
