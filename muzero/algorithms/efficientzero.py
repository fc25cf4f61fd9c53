"""EfficientZero (Ye et al., 2021): MuZero with parts switched on that also work one by one.

The value prefix and the SimSiam consistency loss are in `parts`.
"""

from muzero.algorithms.muzero import gumbel_muzero, muzero
from muzero.config.registry import register

DEFAULTS = {
    "loss.consistency": 2,
    "network.projection": 256,
    "targets.value_prefix": True,
    "targets.off_policy_correction": 0.3,
    "targets.bootstrap": "search",
    "replay.reanalyse": 0.75,
    "replay.priority_exponent": 0.6,
    "augmentation.shift": 4,
    "augmentation.intensity": 0.05,
}

efficientzero, gumbel_efficientzero = muzero, gumbel_muzero

register("efficientzero", efficientzero, defaults=DEFAULTS)
register("gumbel_efficientzero", gumbel_efficientzero, defaults=DEFAULTS)
