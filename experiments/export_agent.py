"""Packs a run's final agent as `pretrained:NAME`.

python experiments/export_agent.py runs/c4 connect_four-muzero 200 "muzero train connect_four"
"""

import argparse

import muzero
from muzero import pretrained
from muzero.runs.stored_agents import export

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("name")
    parser.add_argument("simulations", type=int, help="at play time")
    parser.add_argument("command", help="that made the run")
    arguments = parser.parse_args()

    agent = muzero.load(arguments.run)
    note = (
        f"Made by: {arguments.command}\n"
        f"Trained with {agent.simulations} simulations, and packed by experiments/export_agent.py."
    )
    export(agent.with_simulations(arguments.simulations), pretrained.FOLDER / arguments.name, note)
