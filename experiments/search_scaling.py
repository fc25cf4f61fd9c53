"""How the time for each root and simulation grows with the budget and the batch, beside tree depth.

python experiments/search_scaling.py
"""

import functools
import itertools

import jax

from muzero.benchmark.measure import time_in_turn
from muzero.benchmark.workloads import Shape, make_workload
from muzero.search.engine import Engine
from muzero.search.engine.forms import choose_form
from muzero.search.planners import GumbelPlanner, VisitPlanner
from muzero.search.qtransforms import CompletedQ, SiblingRange
from muzero.search.rules import Puct

PLANNERS = {
    "puct": lambda simulations: VisitPlanner(simulations, Puct(SiblingRange())),
    "gumbel": lambda simulations: GumbelPlanner(simulations, CompletedQ()),
}
SHAPES = [Shape(32, 800, 7, 64), Shape(32, 8000, 7, 64), Shape(320, 800, 7, 64)]


def time_and_depth(planner, shape, priors):
    """Microseconds for each root and simulation, and the mean depth at which simulations end."""
    workload = make_workload(shape, priors)
    form = choose_form("auto", shape.simulations, shape.actions)

    @jax.jit
    def search(params, key, root):
        engine = Engine(functools.partial(workload.recurrent_fn, params), form)
        plan = planner(engine, key, root, jax.numpy.ones_like(root.prior_logits, bool))
        return plan.action, plan.tree.nodes.depth[:, 1:].mean()

    inputs = workload.params, jax.random.key(0), workload.root
    _, depth = search(*inputs)
    (seconds,) = time_in_turn([search], inputs, seconds=0.5)
    return 1e6 * seconds / (shape.batch * shape.simulations), float(depth)


if __name__ == "__main__":
    print(
        "| Rule | Priors | " + " | ".join(f"{s.batch} x {s.simulations:,}" for s in SHAPES) + " |"
    )
    print("|---" * (2 + len(SHAPES)) + "|")
    for rule, priors in itertools.product(PLANNERS, ("flat", "peaked")):
        results = (time_and_depth(PLANNERS[rule](s.simulations), s, priors) for s in SHAPES)
        cells = (f"{time:.2f} µs, depth {depth:.1f}" for time, depth in results)
        print(f"| {rule} | {priors} | {' | '.join(cells)} |", flush=True)
