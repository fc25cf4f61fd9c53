"""`muzero.compare`: trains each algorithm on each seed, then measures them all alike."""

import contextlib
import functools
import itertools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from muzero.acting.player import Player
from muzero.agent import Agent
from muzero.algorithms.building import build_algorithm
from muzero.comparison.report import write_report
from muzero.comparison.seeds import check_seed_count
from muzero.compilation import Program
from muzero.config.loading import Overrides, Target, make_config
from muzero.config.schema import Config
from muzero.environments import look_at, playing_envs
from muzero.evaluation.arena import make_tables, play_match, prepare_players
from muzero.evaluation.episodes import episode_returns
from muzero.evaluation.standings import record
from muzero.learning.learner import Weights
from muzero.learning.losses import LossTerm
from muzero.locations import Place, locate, names_in
from muzero.machine import describe_machine
from muzero.models.learned import LearnedModel
from muzero.networks.own import BUILT_IN, OwnNetworks
from muzero.runs.faults import writing_to
from muzero.runs.loading import load
from muzero.runs.run_folder import unused_path
from muzero.training.preparation import prepare
from muzero.training.train import default_folder, train
from muzero_envs.base import HostEnv
from muzero_envs.errors import InputError
from muzero_envs.make import EnvSource

BUDGETS = (2, 8, 32, 128)
"""The simulations at which the final agents are measured."""
_OPPONENT_SIMULATIONS = 100


@dataclass(frozen=True)
class Comparison:
    path: Path  # Holds report.md, its picture, results.json and the run folders.
    results: dict[str, Any]


@dataclass(frozen=True)
class Evaluator:
    """The score against one opponent over fixed openings, or for one player the mean return."""

    envs: HostEnv
    games: int
    opponent: Player | None

    def prepare(self, players: Sequence[Player]) -> None:
        """Has the players' searches compiled side by side."""
        if self.opponent is not None:
            prepare_players(players, self.envs)
        elif players:
            turn = self.envs.reset(0)
            for player in players:
                player.prepare(turn)

    def __call__(self, agent: Agent) -> float:
        if self.opponent is None:
            return float(episode_returns(agent.choose, self.envs, self.games, seed=0).mean())
        return record(play_match(agent, self.opponent, self.envs, self.games))["score"]


def compare(
    target: Target | Callable[[], Any],
    algorithms: Sequence[str] = ("muzero", "alphazero"),
    overrides: Overrides = (),
    *,
    seeds: int = 3,
    games: int = 200,
    opponent: Player | None = None,
    env: EnvSource | None = None,
    out: Place | None = None,
    progress: bool = True,
    networks: OwnNetworks = BUILT_IN,
    loss_terms: Sequence[LossTerm] = (),
) -> Comparison:
    """Trains `algorithms` with the same settings, one run after another, and writes a report.

    Args:
        target: as for `train`, and so are `overrides`, `env`, `progress`, `networks` and
            `loss_terms`.
        algorithms: their names.
        seeds: how many, counted from the config's.
        games: behind each measurement; episodes, with one player.
        opponent: by default UCT with 100 simulations, or random play without a simulator.
        out: the report's folder; by default a new one under `runs/`.
    """
    if callable(target):
        env, target = target, dict[str, Any]()
    algorithms = algorithms.replace(",", " ").split() if isinstance(algorithms, str) else algorithms
    names = [name.strip().lower() for name in algorithms]
    if not names or len(set(names)) < len(names):
        raise InputError("Name each algorithm once, such as muzero,alphazero.")
    check_seed_count(seeds)
    parts: dict[str, Any] = {"env": env, "networks": networks, "loss_terms": loss_terms}
    configs = {name: _checked_config(target, overrides, name, seeds, **parts) for name in names}
    first = configs[names[0]]
    source = env or str(first.env)
    path = locate(out) if out else default_folder(target, first, "comparison")
    if path.is_file() or names_in(path):
        raise InputError(f"{path} is not empty. Choose another, such as {unused_path(path)}.")

    spec, simulator = look_at(first, source)
    is_duel, baseline = spec.num_players == 2, "uct" if simulator else "random"
    if opponent is not None and not is_duel:
        raise InputError("An opponent needs a game for two players.")
    if is_duel:
        envs = make_tables(source, games, first.max_episode_steps, first.reading(spec))
        opponent = opponent or load(baseline, env=source).with_simulations(_OPPONENT_SIMULATIONS)
        opponent.check_fits(envs)
    else:
        envs = playing_envs(first, spec, source, min(games, 128))

    runs, matches = [], []
    with contextlib.closing(envs):
        evaluator = Evaluator(envs, games, opponent)
        evaluator.prepare([opponent] if opponent else [])
        for seed in range(first.seed, first.seed + seeds):
            finals = {}
            for name, config in configs.items():
                if progress:
                    print(f"{name}, seed {seed}", file=sys.stderr)
                stages = _train(
                    config, seed, out=path / f"{name}-seed{seed}", progress=progress, **parts
                )
                finals[name] = stages[-1][1].with_room(max(BUDGETS))
                runs.append({"algorithm": name, "seed": seed, **_measure(stages, evaluator)})
            matches += _cross_play(finals, evaluator, seed) if is_duel else []

    results = {
        "env": first.env,
        "games": games,
        "opponent": opponent and _describe(opponent),
        "configs": {name: config.model_dump(mode="json") for name, config in configs.items()},
        "given_the_rules": [name for name, agent in finals.items() if agent.simulator],
        "runs": runs,
        "matches": matches,
        **describe_machine(),
    }
    with writing_to(path):
        write_report(results, path)
    return Comparison(path, results)


def _checked_config(
    target: Target, overrides: Overrides, name: str, seeds: int, env: EnvSource | None, **parts: Any
) -> Config:
    chosen = {"env": env if isinstance(env, str) else None} if env else {}
    config = make_config(target, overrides, chosen, {"algorithm": name})
    if config.replay.symmetries:
        # Symmetries are knowledge of the rules, so an algorithm that claims none goes without.
        plain = make_config(config, {"replay.symmetries": False})
        rules = look_at(plain, env or str(config.env))
        if not build_algorithm(plain.as_reported(), *rules).model.knows_rules:
            config = plain
    with prepare(config, (), env, config.seed + seeds - 1, **parts) as (trainer, _):
        return make_config(trainer.config, {"seed": config.seed})


Stage = tuple[dict[str, Any], Agent]


def _train(config: Config, seed: int, **options: Any) -> list[Stage]:
    """The agent before training and at each evaluation. It is measured later, off the clock."""
    stages: list[Stage] = []
    agent = train(
        config, seed=seed, on_evaluation=lambda row, agent: stages.append((row, agent)), **options
    ).agent
    # New networks predict a uniform policy and a value of 0, whatever their seed.
    params = _initialiser(agent.algorithm.learned)(seed)
    weights = Weights(params, params, agent.weights.return_scale)
    untrained = Agent(
        agent.config,
        agent.spec,
        weights,
        agent.simulator,
        agent.networks,
        algorithm=agent.algorithm,
    )
    return [({"env_steps": 0, "seconds": 0.0}, untrained), *stages]


@functools.lru_cache(maxsize=8)
def _initialiser(model: LearnedModel) -> Program:
    """One program serves all of an algorithm's seeds."""
    return Program(model.init, runs_once=True)


def _measure(stages: list[Stage], evaluator: Evaluator) -> dict[str, Any]:
    final, room = stages[-1][1], max(BUDGETS)
    along_the_way = [agent.with_room(room) for _, agent in stages]
    by_budget = [final.with_simulations(budget).with_room(room) for budget in BUDGETS]
    final.check_fits(evaluator.envs)
    evaluator.prepare([along_the_way[0], *by_budget])
    curve = [
        {"env_steps": row["env_steps"], "seconds": row["seconds"], "strength": evaluator(agent)}
        for (row, _), agent in zip(stages, along_the_way, strict=True)
    ]
    budgets = [
        {"simulations": budget, "strength": evaluator(agent)}
        for budget, agent in zip(BUDGETS, by_budget, strict=True)
    ]
    return {"curve": curve, "budgets": budgets}


def _cross_play(agents: dict[str, Agent], evaluator: Evaluator, seed: int) -> list[dict[str, Any]]:
    """The final agents of one seed against each other."""
    return [
        {
            "players": [a, b],
            "seed": seed,
            **record(play_match(agents[a], agents[b], evaluator.envs, evaluator.games, seed=seed)),
        }
        for a, b in itertools.combinations(agents, 2)
    ]


def _describe(opponent: Player) -> str:
    name = opponent.config.algorithm
    return f"{name} at {opponent.simulations} simulations" if opponent.simulations else name
