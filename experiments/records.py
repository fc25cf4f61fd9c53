"""Prints the results of accelerator.sh's scripts, each with the device that gave it."""

import json

from muzero.machine import describe_machine


def record(**fields):
    """Prints one line of JSON at once, so that it survives a process that is cut off."""
    machine = describe_machine()
    hardware, version = machine["hardware"], machine["versions"]["jax"]
    print(json.dumps({"device": hardware["device"], **fields, "jax": version}), flush=True)
