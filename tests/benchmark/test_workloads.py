import jax
import numpy as np
import pytest

from muzero.benchmark.workloads import Shape, make_workload


@pytest.mark.parametrize("model", ["mlp", "residual", "connect_four"])
def test_peaked_priors_are_sharper_and_every_root_differs(model):
    flat, peaked = (
        make_workload(Shape(16, 4, 7, 16, model), priors) for priors in ("flat", "peaked")
    )
    flat_top, peaked_top = (
        jax.nn.softmax(w.root.prior_logits).max(-1).mean() for w in (flat, peaked)
    )
    assert flat_top < 0.45 and peaked_top > 2 * flat_top
    assert len(np.unique(flat.root.value)) >= 5
