"""Whether chains have converged, by the statistics and thresholds of Vehtari et al. (2021)."""

from typing import NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Float

MAX_R_HAT = 1.01
MIN_ESS = 400
LENGTHS = (1, 2, 4)  # Chains that have not mixed yet go on, to these multiples of their draws.
MAX_DRAWS = 100_000
TAILS = 0.05, 0.95
NUMBERS_AT_ONCE = 1 << 20

Draws: TypeAlias = Float[np.ndarray, "chain draw value"]
Chains: TypeAlias = Float[np.ndarray, "value chain draw"]
PerValue: TypeAlias = Float[np.ndarray, " value"]


class Convergence(NamedTuple):
    """The worse of the rank-normalised and the folded R-hat, and two effective sample sizes."""

    r_hat: PerValue
    ess_bulk: PerValue
    ess_tail: PerValue


def convergence(values: Draws) -> Convergence:
    parts = [_convergence(each) for each in _in_parts(values)]
    return Convergence(*map(np.concatenate, zip(*parts, strict=True)))


def relative_efficiency(values: Draws) -> float:
    """The mean share of the draws that are effective, for estimates of means."""
    sizes = np.concatenate([_effective_size(_halves(each)) for each in _in_parts(values)])
    return float(sizes.mean() / values[..., 0].size)


def check(values: Draws, divergences: int) -> tuple[dict[str, float], str | None]:
    """The worst statistics, and what fails the thresholds."""
    found = convergence(values)
    r_hat, ess = float(found.r_hat.max()), float(np.min(found[1:]))
    failed = [f"R-hat is {r_hat:.3f}, above {MAX_R_HAT}"] * (not r_hat <= MAX_R_HAT)
    failed += [f"the effective sample size is {ess:.0f}, under {MIN_ESS}"] * (not ess >= MIN_ESS)
    failed += [f"{divergences} transitions diverged"] * (divergences > 0)
    failure = f"sampling failed its checks: {'; '.join(failed)}. Raise draws and warmup"
    return {"r_hat": r_hat, "ess": ess, "divergences": divergences}, failure if failed else None


def _in_parts(values: Draws) -> list[Chains]:
    parts = min(values.shape[2], -(-values.size // NUMBERS_AT_ONCE))
    return np.array_split(np.moveaxis(np.asarray(values), 2, 0), parts)


def _convergence(chains: Chains) -> Convergence:
    chains = np.ascontiguousarray(chains, float)
    halves, is_finite = _halves(chains), np.isfinite(chains).all((1, 2))
    with np.errstate(all="ignore"):
        bulk = _normal_scores(halves)
        folded = _normal_scores(abs(halves - np.median(halves, (1, 2), keepdims=True)))
        edges = np.quantile(chains, TAILS, (1, 2), keepdims=True)
        tail = np.min([_effective_size(halves <= edge) for edge in edges], 0)
        found = np.maximum(_r_hat(bulk), _r_hat(folded)), _effective_size(bulk), tail
    return Convergence(*np.where(is_finite, found, np.nan))


def _halves(chains: Chains) -> Chains:
    half = chains.shape[2] // 2
    return np.concatenate([chains[..., :half], chains[..., -half:]], 1)


def _normal_scores(chains: Chains) -> Chains:
    """Each draw's rank among all chains, with ties averaged, as a normal quantile."""
    from scipy.special import ndtri

    size = chains[0].size
    scores = ndtri((np.arange(2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))

    def twice_the_ranks(draws: np.ndarray) -> np.ndarray:
        _, places, counts = np.unique(draws.ravel(), return_inverse=True, return_counts=True)
        return (2 * counts.cumsum() - counts + 1)[places]

    return scores[np.array([*map(twice_the_ranks, chains)])].reshape(chains.shape)


def _r_hat(chains: Chains) -> PerValue:
    within, between = chains.var(2, ddof=1).mean(1), chains.mean(2).var(1, ddof=1)
    return np.sqrt(between / within + 1 - 1 / chains.shape[2])


def _effective_size(chains: Chains) -> PerValue:
    """By Geyer's (1992) initial monotone sequence of the autocorrelations, summed in pairs."""
    from scipy import fft  # Every simulation imports this module, and few sample.

    draws, total, means = chains.shape[2], chains[0].size, chains.mean(2, float, keepdims=True)
    length = fft.next_fast_len(2 * draws, real=True)
    spectrum = fft.rfft(chains - means, length)
    covariances = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(1), length) / draws
    within, pooled = covariances[:, :1] * draws / (draws - 1), means.var(1, ddof=1)
    pooled += covariances[:, :1]
    rho = 1 - (within - covariances[:, : (draws - 1) // 2 * 2]) / np.where(pooled > 0, pooled, 1)
    rho[:, 0] = 1
    pairs, each = rho[:, ::2] + rho[:, 1::2], np.arange(len(rho))
    last = np.cumprod(pairs[:, :-1] > 0, 1).sum(1)
    kept = np.minimum.accumulate(pairs, 1).sum(1, where=np.arange(pairs.shape[1]) < last[:, None])
    rest = np.where(pairs[each, last] >= 0, rho[each, 2 * last], rho[each, 2 * last].clip(0))
    time = np.maximum(2 * kept - 1 + rest, 1 / np.log10(total))
    return np.where(pooled[:, 0] > 1e-30, total / time, total)
