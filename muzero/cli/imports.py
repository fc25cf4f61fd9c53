"""`--import`, which runs the user's own registrations before a command."""

import argparse
import importlib
import sys
from pathlib import Path

from muzero_envs.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--import",
        action="append",
        default=[],
        dest="imports",
        metavar="MODULE",
        help="a module or a .py file that registers algorithms or environments; may be repeated",
    )


def import_modules(arguments: argparse.Namespace) -> None:
    """Also lets a typed name mean a module in the working folder, as it can under `python`."""
    given = vars(arguments)
    settings = [text.partition("=") for text in given.get("overrides", ())]
    ids = [
        given.get("env"),
        given.get("target"),
        *(v for k, _, v in settings if k.lower() == "env"),
    ]
    if arguments.imports or any(":" in str(name) for name in ids):
        sys.path.append(str(Path.cwd()))
    for name in arguments.imports:
        if name.endswith(".py"):
            _import_file(Path(name).expanduser().resolve())
        else:
            _import_module(name)


def _import_module(name: str) -> object:
    if not all(name.split(".")):
        raise InputError(f"--import takes a module's name or a .py file, not '{name}'.")
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):  # The module's own import has failed.
            raise
        raise InputError(
            f"--import found no module '{name}', in the working folder or installed. Give its "
            "name, or the path of its .py file."
        ) from None


def _import_file(path: Path) -> None:
    """It is imported by name, so that it finds its neighbours and other processes find it."""
    if not path.is_file():
        raise InputError(f"--import found no file {path}.")
    sys.path.append(str(path.parent))
    found = None if "." in path.stem else getattr(_import_module(path.stem), "__file__", None)
    if found is None or Path(found).resolve() != path:
        raise InputError(f"Python takes the name '{path.stem}' for another module. Rename {path}.")
