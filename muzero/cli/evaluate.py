"""Score an agent on fresh episodes, or on positions with known best moves."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from muzero.cli import arguments as types

if TYPE_CHECKING:
    from muzero.agent import Player


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", metavar="AGENT", help=types.AGENT_HELP)
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--episodes", type=types.whole_number(1, 10**7), metavar="N", help="default: 100"
    )
    what.add_argument("--positions", type=Path, metavar="FILE")
    what.add_argument("--video", metavar="FILE", help="record one episode, as .mp4 or .gif")
    types.add_simulations_option(parser)
    types.add_agent_options(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> None:
    (agent,), env = types.load_agents([arguments.agent], arguments)
    if arguments.positions:
        result, text = _on_positions(agent, env, arguments.positions)
    elif arguments.video is not None:
        from muzero.evaluation.video import record

        score = record(agent, arguments.video, env, arguments.seed)
        result = {"return": score, "video": arguments.video}
        text = f"an episode with return {score:.4g} is in {arguments.video}"
    else:
        result, text = _on_episodes(agent, env, arguments.episodes or 100, arguments.seed)
    simulations = agent.simulations
    result |= {"env": env, "simulations": simulations}
    print(json.dumps(result) if arguments.json else f"{env}, {simulations} simulations: {text}")


def _on_episodes(agent: "Player", env: str, episodes: int, seed: int) -> tuple[dict[str, Any], str]:
    from muzero.evaluation.episodes import evaluate

    returns = evaluate(agent, env, episodes=episodes, seed=seed)
    result = {
        "mean_return": returns.mean(),
        "std_return": returns.std(),
        "min_return": returns.min(),
        "max_return": returns.max(),
        "episodes": episodes,
    }
    opponent = " against random play" if agent.spec.num_players == 2 else ""
    return result, (
        f"mean return {returns.mean():.4g} over {episodes:,} episodes{opponent} "
        f"(from {returns.min():.4g} to {returns.max():.4g})"
    )


def _on_positions(agent: "Player", env: str, path: Path) -> tuple[dict[str, Any], str]:
    from muzero.evaluation.positions import evaluate_positions

    wrong = evaluate_positions(agent, path, env)
    result = {"mistake_rate": wrong.mean(), "mistakes": int(wrong.sum()), "positions": len(wrong)}
    return result, f"{wrong.sum():,} mistakes in {len(wrong):,} positions ({wrong.mean():.2%})"
