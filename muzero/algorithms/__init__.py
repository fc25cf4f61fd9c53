"""The built-in algorithms. Each is a function of (config, spec, simulator) that gives a record.

Start with `muzero.py`. Each file registers its algorithms as users do, when it is imported here.
"""

from muzero.algorithms.alphazero import alphazero, gumbel_alphazero, uct  # noqa: F401
from muzero.algorithms.efficientzero import efficientzero, gumbel_efficientzero  # noqa: F401
from muzero.algorithms.muzero import gumbel_muzero, muzero  # noqa: F401
from muzero.algorithms.paper import paper_muzero  # noqa: F401
from muzero.algorithms.sampled import gumbel_sampled_muzero, sampled_muzero  # noqa: F401
from muzero.algorithms.stochastic import gumbel_stochastic_muzero, stochastic_muzero  # noqa: F401
from muzero.config.registry import defaults_of  # noqa: F401
