"""Compiles for an H100 on a machine with no GPU, and reports launches, writes and memory.

    pip install --no-deps --target build/h100 -r experiments/h100-requirements.txt
    python experiments/h100.py search [--rule puct] [--form sweep] [--simulations 50 200]
    python experiments/h100.py train othello [key=value ...]
    python experiments/h100.py check [PRESET ...]

Nothing is run, so there are no times. h100_outline.py says how bytes are counted.
"""

import argparse
import sys
import traceback
from pathlib import Path

from h100_compiler import MEMORY_BYTES, as_on_h100

# isort: split
from h100_outline import outline
from h100_programs import MODEL, search_program, training_programs

from muzero.benchmark.measure import POLICIES
from muzero.benchmark.workloads import Shape, make_workload
from muzero.search.engine.forms import FORMS

GPU_PRESETS = ("atari100k", "backgammon", "chess", "go_9x9", "hex", "othello")


def search(arguments):
    """Prints what one simulation costs in each form of the engine, and in mctx."""
    shape = Shape(arguments.batch, 0, arguments.actions, arguments.width, arguments.model)
    workload = make_workload(shape, "flat")
    actions = workload.root.prior_logits.shape[1]
    print(
        f"{arguments.rule}, batch {shape.batch:,}, {actions} actions, {shape.model}\n\n"
        "| Form | Simulations | Launches in one | Beside the model's | Written in one "
        "| Kernels update in place | Loops in one that wait for the host | Temporaries |\n"
        + "|---" * 8
        + "|"
    )
    for form in arguments.form or [*FORMS, "mctx"]:
        for simulations in arguments.simulations:
            compiled = search_program(workload, simulations, arguments.rule, form)
            program = outline(compiled.as_text())
            # Noise at the root has loops too, but of no known length.
            loops = [block for block in program.inner if block.turns]
            simulation = min(loops, key=lambda loop: abs(loop.turns - simulations))
            waits = [block for _, block in simulation.walk() if block.turns is None]
            aliased = simulation.total(lambda block: block.aliased)
            cells = (
                f"`{form}`",
                simulations,
                simulation.total(_count),
                simulation.total(lambda b: sum(MODEL not in x.origin for x in b.launches)),
                _megabytes(simulation.total(_written)),
                f"Part of {_megabytes(aliased)}" if aliased else "Nothing",
                f"{len(waits)}, with {_cost(*waits)} for a turn of each" if waits else "None",
                _megabytes(compiled.memory_analysis().temp_size_in_bytes),
            )
            print("| " + " | ".join(map(str, cells)) + " |", flush=True)
            _give_details(f"{form}-{simulations}", compiled, program, arguments)


def train(arguments):
    """Prints the loops, the largest copies and the memory of each program of an iteration."""
    for name, compiled in training_programs(arguments.preset, arguments.overrides):
        program = outline(compiled.as_text())
        print(f"\n{name}: {_memory(compiled)}")
        for depth, block in program.walk(1):
            print(f"{'  ' * depth}{block.label}: {_cost(block)}")
        for title, kind in (("copies", "copy"), ("conversions of type", "conversion")):
            found = [
                (launch, block)
                for _, block in program.walk()
                for launch in block.launches
                if launch.kind == kind
            ]
            print(f"  Largest {title}, of {len(found)}:")
            for launch, block in sorted(found, key=lambda x: -x[0].written)[: arguments.largest]:
                print(f"  {_describe(launch)} ({block.label})", flush=True)
        _give_details(name, compiled, program, arguments)


def check(arguments):
    """Fails unless each preset's acting, Reanalyse and learning compile and fit on the card."""
    failed = []
    for preset in arguments.presets or GPU_PRESETS:
        try:
            for name, compiled in training_programs(preset):
                print(f"{preset}, {name}: {_memory(compiled)}", flush=True)
                if _all_bytes(compiled) > MEMORY_BYTES:
                    raise MemoryError(f"{name} needs more memory than the card has.")
        except Exception:
            traceback.print_exc()
            failed.append(preset)
    if failed:
        sys.exit(f"These do not compile for an H100: {', '.join(failed)}.")


def _give_details(name, compiled, program, arguments):
    if arguments.launches:
        for depth, block in program.walk(1):
            print(f"{'  ' * depth}{block.label}: {_cost(block)}")
            for launch in block.launches:
                print(f"{'  ' * depth}{_describe(launch)}")
    if arguments.dump:
        arguments.dump.mkdir(parents=True, exist_ok=True)
        (arguments.dump / f"{name}.txt").write_text(compiled.as_text())


def _count(block):
    return len(block.launches)


def _written(block):
    return block.written


def _cost(*blocks):
    return f"{sum(map(_count, blocks))} launches, {_megabytes(sum(map(_written, blocks)))}"


def _describe(launch):
    origin = "/".join(launch.origin.split("/")[-4:])
    return f"{_megabytes(launch.written):>12}  {launch.name}  {launch.result[:60]}  {origin}"


def _all_bytes(compiled):
    memory = compiled.memory_analysis()
    results = memory.output_size_in_bytes - memory.alias_size_in_bytes
    return memory.argument_size_in_bytes + memory.temp_size_in_bytes + results


def _memory(compiled):
    temporaries = _megabytes(compiled.memory_analysis().temp_size_in_bytes)
    return f"{temporaries} of temporaries, {_megabytes(_all_bytes(compiled))} in all"


def _megabytes(size):
    return f"{size / 1e6:,.{0 if size >= 1e8 else 1 if size >= 1e6 else 2}f} MB"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)

    def add_command(function):
        command = commands.add_parser(function.__name__, help=function.__doc__)
        command.set_defaults(run=function)
        if function is not check:
            command.add_argument("--launches", action="store_true", help="list every launch")
            command.add_argument("--dump", type=Path, metavar="DIR", help="for the compiled text")
        return command.add_argument

    add = add_command(search)
    add("--rule", choices=POLICIES, default="gumbel")
    add("--form", choices=["auto", *FORMS, "mctx"], nargs="+", help="default: all but auto")
    add("--simulations", type=int, nargs="+", default=[32, 200])
    add("--batch", type=int, default=1024)
    add("--actions", type=int, default=82)
    add("--width", type=int, default=128)
    add("--model", default="mlp", help="mlp, residual or a pgx board game")
    add = add_command(train)
    add("preset")
    add("overrides", nargs="*", metavar="key=value")
    add("--largest", type=int, default=5, help="how many copies and conversions to list")
    add = add_command(check)
    add("presets", nargs="*", metavar="PRESET", help=f"default: {', '.join(GPU_PRESETS)}")
    arguments = parser.parse_args()
    with as_on_h100():
        arguments.run(arguments)


if __name__ == "__main__":
    main()
