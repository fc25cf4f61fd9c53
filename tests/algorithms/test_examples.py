"""The examples of docs/extending.md use only public names, and learn CartPole."""

import re
import runpy
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import muzero

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
ALGORITHMS = {"regularised_policy": "rpo", "v_trace": "v_trace", "sgd_and_a_metric": "sgd_muzero"}


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


@pytest.mark.parametrize("name", [*ALGORITHMS, "muzero_in_one_file"])
def test_it_uses_only_public_names(name):
    code = (EXAMPLES / f"{name}.py").read_text("utf-8")
    assert set(re.findall(r"^(?:from|import) (muzero\S*)", code, re.M)) <= {
        "muzero",
        "muzero.search",
    }
    assert set(re.findall(r"(?<![\w.])muzero\.(\w+)", code)) <= set(dir(muzero))


@pytest.mark.usefixtures("optimised")
@pytest.mark.parametrize(("name", "algorithm"), ALGORITHMS.items())
def test_an_algorithm_of_ones_own_learns(name, algorithm, tmp_path):
    example(name)
    settings = {"algorithm": algorithm, "env_steps": 8000, "evaluation.count": 1}
    run = muzero.train("cartpole", settings, out=tmp_path, progress=False)
    assert run.summary["eval_return"] > 150  # Random play scores 22.
    assert ("value_error" in run.metrics[-1]) == (algorithm == "sgd_muzero")


@pytest.mark.usefixtures("optimised")
def test_muzero_in_one_file_learns():
    names = example("muzero_in_one_file")
    assert names["evaluate"](names["train"](steps=8000)) > 150


def test_the_regularised_policy_solves_its_equation():
    # With λ = 1, 0.5 / (α - 1) + 0.5 / α = 1 gives α = 1 + √½. The third action is illegal.
    solve = example("regularised_policy")["regularised_policy"]
    policy = solve(jnp.array([[0.5, 0.5, 0]]), jnp.array([[1.0, 0, 9]]), 1.0)
    np.testing.assert_allclose(policy, [[0.5**0.5, 1 - 0.5**0.5, 0]], atol=1e-4)
