"""The two ways to draw a model panel: as many ratings from a system as a cell has raters.

Each class covers many cells of one panel size at once, and both have these methods:

- `chance_at_most()`: shape (cells, points - 1, size + 1), the chance that exactly j ratings are at most point k.
- `outcomes()`: every (sum, sum of squares) that a panel can have, or None if there are too many.
- `chance_of_outcomes()`: shape (cells, outcomes).
- `sample(random, panels)`: the sums and sums of squares of random panels, each of shape (cells, panels).
- `expected_moments()`: the expected mean and the expected variance of a panel.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from math import comb

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

from cogbench.arrays import Floats, Ints

# Past this many outcomes for one cell, a seeded estimate is much cheaper than the exact sum.
MAX_OUTCOMES = 20_000
_BLOCK_VALUES = 400_000
# It stands in for a chance of 0, which has no logarithm.
_NEVER = 1e-30


def blocks(cells: int, values_per_cell: int) -> Iterator[slice]:
    """Slices of the cells that keep the working arrays small."""
    step = max(1, _BLOCK_VALUES // values_per_cell)
    return (slice(start, start + step) for start in range(0, cells, step))


@dataclass(frozen=True)
class Independent:
    """`repeats` independent ratings from each of a cell's distributions: shape (cells, distributions, points)."""

    probabilities: Floats
    repeats: int = 1

    @property
    def size(self) -> int:
        return self.probabilities.shape[1] * self.repeats

    @property
    def _points(self) -> Ints:
        return np.arange(self.probabilities.shape[2])

    def __len__(self) -> int:
        return len(self.probabilities)

    def __getitem__(self, cells: slice) -> "Independent":
        return Independent(self.probabilities[cells], self.repeats)

    def chance_at_most(self) -> Floats:
        return np.stack([self._chance_of_total((self._points <= k).astype(int)) for k in self._points[:-1]], axis=1)

    def outcomes(self) -> tuple[Ints, Ints] | None:
        steps, base, centre = self._joint_steps()
        if self.size * steps.max() >= MAX_OUTCOMES:
            return None
        if self._lists_panels:
            panels = _panels(self.size, len(self._points))
            return panels @ self._points, panels @ self._points**2
        pairs, sums = np.divmod(np.arange(self.size * steps.max() + 1), base)
        return sums, 2 * pairs + (2 * centre + 1) * sums - self.size * centre * (centre + 1)

    def chance_of_outcomes(self) -> Floats:
        if not self._lists_panels:
            return self._chance_of_total(self._joint_steps()[0])
        panels = _panels(self.size, len(self._points))
        log_ways = special.gammaln(self.size + 1) - special.gammaln(panels + 1).sum(axis=1)
        return np.exp(panels @ np.log(self.probabilities[:, 0].clip(min=_NEVER)).T + log_ways[:, None]).T

    def sample(self, random: np.random.Generator, panels: int) -> tuple[Ints, Ints]:
        shape = (len(self), panels)
        counts = sum(random.multinomial(self.repeats, one[:, None], shape) for one in self.probabilities.swapaxes(0, 1))
        return counts @ self._points, counts @ self._points**2

    def expected_moments(self) -> tuple[Floats, Floats]:
        means, squares = self.probabilities @ self._points, self.probabilities @ self._points**2
        mean = means.mean(axis=1)
        return mean, squares.mean(axis=1) - mean**2 - (squares - means**2).mean(axis=1) / self.size

    @property
    def _lists_panels(self) -> bool:
        """Whether the multinomial chance of each possible panel is less work than a convolution."""
        panels = comb(self.size + len(self._points) - 1, self.size)
        return self.probabilities.shape[1] == 1 and panels <= self.size * int(self._joint_steps()[0].max())

    def _joint_steps(self) -> tuple[Ints, int, int]:
        """One whole number per point, whose total over a panel holds both the sum and the sum of squares.

        The total has two digits in base `base`: the sum of x, and the sum of (x - centre)(x - centre - 1)/2,
        which stands in for x squared because it is several times smaller.
        """
        points = self._points
        base, centre = self.size * int(points[-1]) + 1, int(points[-1]) // 2
        return points + base * ((points - centre) * (points - centre - 1) // 2), base, centre

    def _chance_of_total(self, steps: Ints) -> Floats:
        """The distribution of a panel's total of steps[rating]: a convolution, so a product of spectra."""
        totals = self.size * int(steps.max()) + 1
        length = fft.next_fast_len(totals, real=True)
        waves = _waves(tuple(steps), length)
        spectrum = np.ones((len(self), length // 2 + 1), dtype=complex)
        for one in self.probabilities.swapaxes(0, 1):
            spectrum *= (one @ waves).view(complex)
        return fft.irfft(_power(spectrum, self.repeats), length)[:, :totals]


@dataclass(frozen=True)
class WithoutReplacement:
    """`size` of the ratings that were sampled for a cell. `counts` has shape (cells, points)."""

    counts: Ints
    size: int

    @property
    def _points(self) -> Ints:
        return np.arange(self.counts.shape[1])

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, cells: slice) -> "WithoutReplacement":
        return WithoutReplacement(self.counts[cells], self.size)

    def chance_at_most(self) -> Floats:
        below = self.counts.cumsum(axis=1)[..., None]
        below, total, taken = below[:, :-1], below[:, -1:], np.arange(self.size + 1)
        ways = _log_choose(below, taken) + _log_choose(total - below, self.size - taken)
        return np.exp(ways - _log_choose(total, self.size))

    def outcomes(self) -> tuple[Ints, Ints] | None:
        if comb(self.size + len(self._points) - 1, self.size) > MAX_OUTCOMES:
            return None
        panels = _panels(self.size, len(self._points))
        return panels @ self._points, panels @ self._points**2

    def chance_of_outcomes(self) -> Floats:
        panels = _panels(self.size, len(self._points))
        ways = _log_choose(self.counts[..., None], np.arange(self.size + 1))
        log_chance = sum(ways[:, point, panels[:, point]] for point in self._points)
        return np.exp(log_chance - _log_choose(self.counts.sum(axis=1, keepdims=True), self.size))

    def sample(self, random: np.random.Generator, panels: int) -> tuple[Ints, Ints]:
        counts = np.stack([random.multivariate_hypergeometric(cell, self.size, panels) for cell in self.counts])
        return counts @ self._points, counts @ self._points**2

    def expected_moments(self) -> tuple[Floats, Floats]:
        total = self.counts.sum(axis=1)
        mean = self.counts @ self._points / total
        variance = self.counts @ self._points**2 / total - mean**2
        return mean, variance * (1 - 1 / self.size) * total / np.maximum(total - 1, 1)


ModelPanel = Independent | WithoutReplacement


def _power(base: NDArray[np.complex128], exponent: int) -> NDArray[np.complex128]:
    """Repeated squaring, because NumPy's complex power is ten times slower."""
    if exponent == 1:
        return base
    half = _power(base * base, exponent // 2)
    return half * base if exponent % 2 else half


@cache
def _waves(steps: tuple[int, ...], length: int) -> Floats:
    """Each step's spectrum, as pairs of real numbers so that a real matrix product mixes them."""
    return np.exp(-2j * np.pi * (np.outer(steps, np.arange(length // 2 + 1)) % length) / length).view(float)


@cache
def _panels(size: int, points: int) -> Ints:
    """Every panel, as counts."""
    ratings = combinations_with_replacement(range(points), size)
    return np.array([np.bincount(panel, minlength=points) for panel in ratings])


def _log_choose(n: Ints, k: Ints | int) -> Floats:
    """-inf where k > n, since gammaln is +inf at 0 and at the negative whole numbers."""
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(np.maximum(n - k + 1, 0))
