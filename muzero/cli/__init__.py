"""The `muzero` command: thin wrappers over the Python API.

Each command imports what it needs when it runs, so that `--help` and `list` do not wait for JAX.
"""

import argparse
import gc
import re
import sys
import traceback
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from muzero.cli import (
    arena,
    bench,
    check,
    compare,
    diagnose,
    evaluate,
    explore,
    imports,
    listing,
    play,
    plot,
    processes,
    resume,
    targets,
    train,
)
from muzero_envs.errors import EnvironmentFault, InputError, Interrupted, TrainingError, nearest

_COMMANDS = {
    "train": train,
    "resume": resume,
    "eval": evaluate,
    "arena": arena,
    "compare": compare,
    "play": play,
    "explore": explore,
    "plot": plot,
    "check": check,
    "diagnose": diagnose,
    "targets": targets,
    "bench": bench,
    "list": listing,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 for bad input, 1 for a failed run, 128 + N after signal N."""
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            name, arguments = parse(sys.argv[1:] if argv is None else argv)
            if "distributed" in arguments:  # Before a user's module can start JAX's backend.
                processes.join(arguments)
            imports.import_modules(arguments)
            _COMMANDS[name].run(arguments)
        except Interrupted as error:  # Every process gets here, so they can leave together.
            print(f"muzero: {error}", file=sys.stderr)
            return 128 + error.signal
        except (InputError, TrainingError) as error:
            if isinstance(error, EnvironmentFault):  # The user needs it to mend their code.
                traceback.print_exception(error.__cause__)
            return _fail(str(error), 2 if isinstance(error, InputError) else 1)
        except KeyboardInterrupt:
            return _fail("interrupted.", 130)
        except Exception as error:
            if isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error):
                advice = "Use fewer simulations, environments or a smaller batch."
                return _fail(f"out of memory. {advice}", 1)
            raise
    return 0


def as_a_process() -> int:
    """`main`, for a process that does nothing else."""
    # Importing and tracing make millions of objects that live on, and are not worth sweeping.
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()  # Nor need Python sweep them as it ends.
    return status


def _fail(message: str, status: int) -> int:
    print(f"muzero: {message}", file=sys.stderr)
    processes.leave_at_once(status)
    return status


def parse(argv: Sequence[str]) -> tuple[str, argparse.Namespace]:
    """The command's name and its arguments."""
    parser = _Parser(prog="muzero", description="Train and evaluate MuZero agents.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        imports.add_arguments(command)

    name, *rest = argv or ["--help"]
    if name.startswith("-"):
        parser.parse_args([name])  # Prints the help or an error.
    if name not in _COMMANDS:
        raise InputError(f"Unknown command '{name}'. {nearest(name, _COMMANDS)}")
    command = commands.choices[name]
    arguments, unknown = command.parse_known_intermixed_args(_join_negative_numbers(rest))
    if unknown:
        options = re.findall(r"--[\w-]+", command.format_help())
        raise InputError(f"Unknown argument '{unknown[0]}'. {nearest(unknown[0], options)}")
    return name, arguments


def _join_negative_numbers(argv: list[str]) -> list[str]:
    """Turns `--rewards -1,0` into `--rewards=-1,0`, as argparse takes `-1,0` for an option."""
    joined: list[str] = []
    for argument in argv:
        if joined and joined[-1].startswith("--") and re.match(r"-[\d.]", argument):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)
