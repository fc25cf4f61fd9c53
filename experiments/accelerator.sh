#!/usr/bin/env bash
# Everything that needs a GPU or TPU, in parts that each end within 8 minutes.
# Usage: experiments/accelerator.sh [--rehearse] [--out DIR] [--seconds N] [PART ...]
# With no part it runs them all, the most valuable first. docs/accelerators.md describes them.
set -euo pipefail

all_parts=(agreement search training search-deep search-residual search-game training-boards
    scores scores-minatar scores-connect-four scores-atari tests)
here=$(cd "$(dirname "$0")" && pwd)
parts=() out='' seconds=450 rehearsing=''

refuse() {
    echo "$1" >&2
    echo "Usage: $0 [--rehearse] [--out DIR] [--seconds N] [PART ...]" >&2
    echo "Parts: ${all_parts[*]}" >&2
    exit 2
}

while (($#)); do
    case $1 in
        --rehearse) rehearsing=yes ;;
        --out) out=${2:-} && shift && [ -n "$out" ] || refuse "--out needs a folder." ;;
        --seconds) seconds=${2:-} && shift ;;
        *) [[ " ${all_parts[*]} " == *" $1 "* ]] && parts+=("$1") || refuse "'$1' is no part." ;;
    esac
    shift || true
done
[[ $seconds =~ ^[1-9][0-9]*$ ]] || refuse "--seconds needs a whole number."
((${#parts[@]})) || parts=("${all_parts[@]}")

tiny=() shortened=() tests=("$here/../tests/search")
if [ -n "$rehearsing" ]; then
    export JAX_PLATFORMS=cpu JAX_DISABLE_MOST_OPTIMIZATIONS=1
    out=${out:-$(mktemp -d)} tiny=(--tiny) tests=("$here/../tests/search/test_textbook.py")
    shortened=(env_steps=96 num_envs=2 max_episode_steps=8 search.simulations=2 targets.n=2
        targets.unroll=1 network.width=8 network.channels=4 network.blocks=1 replay.capacity=256
        replay.batch_size=4 replay.ratio=1 replay.warmup_steps=0 evaluation.count=1
        evaluation.episodes=2)
fi

# `scalar` is the CPU's form.
found=$(python - <<'END'
import jax
from muzero.search.engine.forms import FORMS

print(jax.devices()[0].device_kind)
print(*(form for form in FORMS if form != "scalar"))
END
)
{ read -r device && read -ra forms; } <<< "$found"
[ "$device" != cpu ] || [ -n "$rehearsing" ] || refuse "JAX finds no accelerator. Try --rehearse."
out=${out:-$here/results/accelerator}/${device//[^[:alnum:]]/-}
mkdir -p "$out"

# limited SECONDS COMMAND...: SIGTERM comes first, on which a training run saves.
limited() {
    local status=0
    timeout --foreground --kill-after=20 "$(($1 > 0 ? $1 : 1))" "${@:2}" || status=$?
    case $status in
        0) return ;;
        124 | 137) echo "Cut off: ${*:2}" >&2 ;;
        *) echo "Failed with status $status: ${*:2}" >&2 ;;
    esac
    return 1
}

# each "ITEM ..." SCRIPT ARGUMENT...: runs the script with each item in place of {}. Each has a
# process and a share of the time, so that a kernel which crashes or hangs loses only its own results.
each() {
    local items item left status=0 script=$here/$2
    read -ra items <<< "$1"
    left=${#items[@]}
    shift 2
    for item in "${items[@]}"; do
        limited "$(((deadline - SECONDS) / left--))" python "$script" "${@/#"{}"/$item}" |
            tee -a "$out/$part.jsonl" || status=1
    done
    return "$status"
}

search() { each "${forms[*]}" form_speed.py "$1" {} "${tiny[@]}"; }
training() { each "$*" training_speed.py {} "${shortened[@]}"; }
scores() { each "$*" resumed_score.py "$out/runs" {} "${shortened[@]}"; }

run_part() {
    case $part in
        agreement) each "${forms[*]}" agreement.py {} "${tiny[@]}" ;;
        search) search shallow ;;
        search-deep) search deep ;;
        search-residual) search residual ;;
        search-game) search connect_four ;;
        training) training minatar_breakout connect_four othello atari100k ;;
        training-boards) training go_9x9 hex chess backgammon ;;
        scores) scores cartpole tic_tac_toe ;;
        scores-minatar) scores minatar_breakout ;;
        scores-connect-four) scores connect_four ;;
        scores-atari) scores atari_small ;;
        # The tests compare with float32 references, which a GPU's default TF32 products would miss.
        tests) JAX_DEFAULT_MATMUL_PRECISION=highest limited "$seconds" python -um pytest -v "${tests[@]}" ;;
    esac
}

unfinished=()
for part in "${parts[@]}"; do
    deadline=$((SECONDS + seconds))
    echo "== $part on $device, $(date -u +%FT%TZ)" | tee -a "$out/$part.log"
    run_part 2>&1 | tee -a "$out/$part.log" || unfinished+=("$part")
done
echo "The results are in $out."
if ((${#unfinished[@]})); then
    echo "These failed or were cut off: ${unfinished[*]}." >&2
    exit 1
fi
