#!/usr/bin/env bash
# Everything that needs a GPU or TPU: the benchmark, real training and the tests.
# Usage: experiments/accelerator.sh [results folder], with the cuda or tpu extra and dev installed.
set -euo pipefail
cd "$(dirname "$0")/.."
out=${1:-experiments/results/accelerator}
mkdir -p "$out"

python -c "import jax; assert jax.default_backend() != 'cpu', 'JAX finds no accelerator'"
python -m muzero bench --suite large --json > "$out/bench.json"
python experiments/halving.py | tee "$out/halving.md"
python experiments/breakdown.py minatar_breakout env_steps=100000 | tee "$out/breakdown.md"
python experiments/seeds_speed.py | tee "$out/seeds.txt"
for preset in cartpole tic_tac_toe minatar_breakout atari_small; do
    python experiments/train_preset.py "$preset" --results "$out/training.jsonl"
done
# The tests compare with float32 references, which a GPU's default TF32 products would miss.
JAX_DEFAULT_MATMUL_PRECISION=highest python -m pytest
