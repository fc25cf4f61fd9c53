"""Times a form of the engine beside mctx and the model's calls alone, at an accelerator's batches.

python experiments/form_speed.py shallow|deep|residual|connect_four FORM [--tiny]
"""

import argparse
import itertools

from records import record

from muzero.benchmark.measure import measure
from muzero.benchmark.workloads import Shape
from muzero.compilation import use_compilation_cache

BATCHES = (1024, 128, 4096)
SHAPES = {
    "shallow": Shape(0, 50, 18, 128),
    "deep": Shape(0, 200, 82, 64),
    "residual": Shape(0, 32, 7, 32, "residual"),
    "connect_four": Shape(0, 64, 7, 64, "connect_four"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("form")
    parser.add_argument("--tiny", action="store_true", help="to rehearse on a CPU")
    arguments = parser.parse_args()
    use_compilation_cache()  # Every form is timed beside the same programs of mctx's.
    shape, rules = SHAPES[arguments.shape], ("gumbel", "puct")
    settings = itertools.product(("flat", "peaked"), BATCHES)
    if arguments.tiny:
        shape, rules, settings = shape._replace(simulations=4, width=4), rules[:1], [("flat", 2)]
    for priors, batch in settings:
        for row in measure(shape._replace(batch=batch), priors, rules, 0.5, arguments.form):
            costs = {"ours": row.ours, "mctx": row.mctx, "floor": row.floor}
            record(
                form=arguments.form,
                **row.shape._asdict(),
                priors=priors,
                rule=row.rule,
                speedup=round(row.speedup, 2),
                **{f"{name}_ms": round(1000 * cost.seconds, 3) for name, cost in costs.items()},
            )
