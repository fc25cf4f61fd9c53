"""Print an n-step value target term by term, for typed numbers or for an episode of a run."""

import argparse
import contextlib
import re
from typing import TYPE_CHECKING

from muzero.cli import arguments as types
from muzero_envs.errors import InputError

if TYPE_CHECKING:
    from muzero.evaluation.explain import Sum

_LONGEST_SUM = 1000
_TYPED_ONLY = (
    "rewards",
    "bootstrap",
    "values",
    "terminated",
    "truncated",
    "players",
    "discount",
    "td_lambda",
)
_RUN_ONLY = ("step", "imagined", "env", "best")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run", nargs="?", metavar="DIR", help="a run folder, whose agent plays one episode"
    )
    parser.add_argument(
        "--n", type=types.whole_number(1, _LONGEST_SUM), help="default: all rewards, or the run's"
    )

    typed = parser.add_argument_group("typed numbers")
    typed.add_argument(
        "--rewards", type=_numbers, metavar="R,R,...", help="each for the player who moved"
    )
    end = typed.add_mutually_exclusive_group()
    end.add_argument(
        "--bootstrap", type=types.number, metavar="V", help="the value after the last reward"
    )
    end.add_argument(
        "--values", type=_numbers, metavar="V,V,...", help="each state's value, the first's too"
    )
    ending = typed.add_mutually_exclusive_group()
    ending.add_argument(
        "--terminated", action="store_true", help="the last reward ends the episode"
    )
    ending.add_argument(
        "--truncated", action="store_true", help="a time limit cuts it there, so the sum bootstraps"
    )
    typed.add_argument(
        "--players", type=_words, metavar="A,B,...", help="who is to move in each state"
    )
    typed.add_argument("--discount", type=types.number, metavar="GAMMA", help="default: 0.997")
    typed.add_argument(
        "--td-lambda", type=types.number, metavar="LAMBDA", help="default: 1; needs --values"
    )

    played = parser.add_argument_group("an episode of a run")
    played.add_argument(
        "--step",
        type=types.whole_number(-(10**9), 10**9),
        metavar="T",
        help="default: 0; -1 is the last",
    )
    played.add_argument(
        "--imagined", action="store_true", help="also sum the model's own predictions"
    )
    types.add_agent_options(played)


def run(arguments: argparse.Namespace) -> None:
    if not arguments.run and arguments.rewards is None:
        raise InputError("Give a run folder, or numbers such as --rewards 0,0,1 --bootstrap 0.8.")
    for name in _TYPED_ONLY if arguments.run else _RUN_ONLY:
        if (given := getattr(arguments, name)) is not None and given is not False:
            relation = "does not go with" if arguments.run else "needs"
            raise InputError(f"--{name.replace('_', '-')} {relation} a run folder.")
    _print(_of_run(arguments) if arguments.run else {"": _of_numbers(arguments)})


def _of_numbers(arguments: argparse.Namespace) -> "Sum":
    from muzero.config.schema import Config

    rewards, count = arguments.rewards, len(arguments.rewards)
    n = min(arguments.n or count, count)
    td_lambda = 1.0 if arguments.td_lambda is None else arguments.td_lambda
    discount = Config().discount if arguments.discount is None else arguments.discount
    if arguments.values is None and (n < count or td_lambda != 1):
        raise InputError("A shorter --n and --td-lambda need every state's value: give --values.")
    if arguments.values is None and arguments.bootstrap is None and not arguments.terminated:
        raise InputError(
            "Say how the sum ends: --terminated, or a value by --bootstrap or --values."
        )
    values = arguments.values or [0.0] * count + [arguments.bootstrap or 0.0]
    players = arguments.players or ["A"] * (count + 1)
    for name, given in (("values", values), ("players", players)):
        if len(given) != count + 1:
            raise InputError(f"--{name} needs one entry for each of {count + 1} states.")

    from muzero.evaluation.explain import explain

    explained = explain(
        rewards[:n],
        values[: n + 1],
        [players.index(player) for player in players[: n + 1]],
        discount=discount,
        terminated=arguments.terminated and n == count,
        td_lambda=td_lambda,
    )
    print(f"n = {n}, discount = {discount:g}, lambda = {td_lambda:g}")
    return explained


def _of_run(arguments: argparse.Namespace) -> dict[str, "Sum"]:
    from muzero.environments import playing_envs
    from muzero.evaluation.explain import imagined_sum, observed_sum
    from muzero.evaluation.trajectory import play_episode
    from muzero.runs.loading import is_baseline

    if is_baseline(arguments.run.partition("@")[0]):
        raise InputError(f"{arguments.run} is not trained, so it has no targets.")
    (agent,), env_id = types.load_agents([arguments.run], arguments)
    config = agent.config
    with contextlib.closing(playing_envs(config, agent.spec, env_id, 1, whole_games=False)) as env:
        agent.check_fits(env)
        episode = play_episode(agent, env, arguments.seed)
    length, step = len(episode.actions), arguments.step or 0
    if not -length <= step < length:
        raise InputError(
            f"--step {step} is outside this episode, whose steps are 0 to {length - 1}."
        )
    step, n = step % length, min(arguments.n or config.targets.n, _LONGEST_SUM)

    ending = "terminated" if episode.terminated else "truncated"
    print(f"{env_id}: step {step} of an episode that {ending} after {length} steps")
    print("actions", *agent.spec.env_action(episode.actions[step : step + n]))
    print(
        f"n = {n}, discount = {config.discount:g}, lambda = {config.targets.td_lambda:g}, "
        f"bootstrap = {config.targets.bootstrap}"
    )
    sums = {"observed": observed_sum(agent, episode, step, n)}
    if arguments.imagined:
        sums["imagined"] = imagined_sum(agent, episode, step, n)
    return sums


def _print(sums: dict[str, "Sum"]) -> None:
    """One row for each term and one column for each sum."""
    columns = [
        {
            t.name: f"{t.weight + 0:10.6f} x {t.value:12.6f} = {t.weight * t.value + 0:12.6f}"
            for t in one.terms
        }
        | {"target": f"{one.total:.6f}"}
        for one in sums.values()
    ]
    rows = [["", *sums]] if any(sums) else []
    rows.append(["term", *[f"weight x {'value':>12} = {'product':>12}"] * len(sums)])
    rows += [[name, *(column.get(name, "") for column in columns)] for name in columns[0]]
    print()
    for name, *cells in rows:
        print(f"{name:<8}" + "   |".join(f"{cell:>41}" for cell in cells))


def _words(text: str) -> list[str]:
    words = re.split(r"\s*,\s*|\s+", text.strip("[] ").upper())
    if len(words) > _LONGEST_SUM + 1:
        raise argparse.ArgumentTypeError(f"a sum has at most {_LONGEST_SUM:,} rewards")
    return words


def _numbers(text: str) -> list[float]:
    return [types.number(word) for word in _words(text)]
