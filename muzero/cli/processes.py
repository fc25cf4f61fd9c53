"""The options that join one process to the others of its run."""

import argparse
import errno
import os
import socket
import sys
import warnings

from muzero.cli import arguments as types
from muzero_envs.errors import InputError

_HEARTBEAT_SECONDS = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("several processes, each started with the same command")
    group.add_argument(
        "--distributed", action="store_true", help="find the others under SLURM, MPI or on TPUs"
    )
    group.add_argument("--coordinator", metavar="HOST:PORT", help="or: where process 0 listens")
    group.add_argument("--processes", type=types.whole_number(1, 2**16), metavar="N")
    group.add_argument("--rank", type=types.whole_number(0, 2**16), metavar="I", help="from 0")


def join(arguments: argparse.Namespace) -> None:
    address, count, rank = given = arguments.coordinator, arguments.processes, arguments.rank
    if not arguments.distributed and given == (None, None, None):
        return
    if not arguments.distributed and None in given:
        raise InputError("Give --coordinator, --processes and --rank together, or --distributed.")
    if address is not None and not address.rpartition(":")[2].isdecimal():
        raise InputError(f"--coordinator must be HOST:PORT, not '{address}'.")

    import jax

    # JAX listens on every interface unless told otherwise, and asks no password.
    listens_on = os.environ.get("JAX_COORDINATOR_BIND_ADDRESS") or address
    if listens_on is not None and rank == 0:
        _check_listening(listens_on)
    try:
        jax.distributed.initialize(
            address,
            count,
            rank,
            heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
            coordinator_bind_address=listens_on,
        )
    except ValueError as error:
        raise InputError(
            f"Cannot join the other processes: {error} Give --coordinator, --processes and --rank."
        ) from error


def _check_listening(address: str) -> None:
    """JAX crashes, and gives no advice, if it cannot listen on an address."""
    host, _, port = address.rpartition(":")
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        socket.create_server((host.strip("[]"), int(port)), family=family).close()
    except (OSError, OverflowError, ValueError) as error:
        if isinstance(error, OSError) and error.errno != errno.EADDRINUSE:
            # JAX resolves names by itself, and may do better.
            warnings.warn(
                f"Process 0 may be unable to listen on {address}: {error}. Name an address of its "
                "own host, or set JAX_COORDINATOR_BIND_ADDRESS to one.",
                stacklevel=2,
            )
        else:
            raise InputError(f"Cannot listen on {address}: {error}. Choose another port.") from None


def leave_at_once(status: int) -> None:
    """After a fault. At a normal exit JAX would wait minutes for the other processes."""
    if "jax" in sys.modules and sys.modules["jax"].distributed.is_initialized():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
