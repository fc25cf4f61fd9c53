"""Scores over seeds: the interquartile mean, with a percentile bootstrap interval."""

from typing import Any, NamedTuple

import numpy as np
from scipy import stats

_RESAMPLES = 2000


class Aggregate(NamedTuple):
    iqm: np.ndarray
    low: np.ndarray  # The ends of the 95% interval; NaN for one seed.
    high: np.ndarray


def over_seeds(by_seed: Any) -> Aggregate:
    """For scores `[seeds, ...]`. The mean leaves out the highest and the lowest ⌊seeds / 4⌋."""
    scores = np.asarray(by_seed, float)
    iqm = np.asarray(stats.trim_mean(scores, 0.25))
    if len(scores) < 2:
        return Aggregate(iqm, iqm * np.nan, iqm * np.nan)
    interval = stats.bootstrap(
        (scores,),
        lambda drawn, axis: stats.trim_mean(drawn, 0.25, axis),
        n_resamples=_RESAMPLES,
        batch=100,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Aggregate(iqm, *interval)
