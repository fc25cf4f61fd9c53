"""Refuses parts that cannot work together, or that would be ignored, with the reason."""

from typing import NamedTuple

from muzero.config.schema import Config, SearchConfig
from muzero.networks.own import OwnNetworks
from muzero_envs.base import EnvSpec, Simulator
from muzero_envs.errors import InputError

_BY_VISITS = ("final_move", "rave", "widening", "solver", "trees", "leaves")
_ROLLOUTS = ("rollout_weight", "rollout_policy", "rollouts")


class Recipe(NamedTuple):
    """What an algorithm's name stands for."""

    rule: str
    knows_rules: bool = False
    learns: bool = True
    learns_chance: bool = False
    samples: bool = False


def check_combination(
    config: Config,
    search: SearchConfig,
    recipe: Recipe,
    spec: EnvSpec,
    simulator: Simulator | None,
    own: OwnNetworks,
    own_policy: bool,
) -> None:
    """`search` has its rule chosen. `own_policy` is whether the user gave one for rollouts."""
    name = config.algorithm
    faults = {
        f"{name} lists every action, which needs Discrete ones. Use algorithm=sampled_muzero.": (
            spec.vectors is not None and not recipe.samples
        ),
        "A game for two needs Discrete actions.": spec.vectors and spec.num_players == 2,
        f"{name} plans with the game's rules, and this environment has no simulator: it can only "
        "be stepped. Use a pgx board game or a muzero_envs.base.Simulator, or "
        "algorithm=gumbel_muzero, which needs no rules.": recipe.knows_rules and simulator is None,
        f"{name} searches from a game's true state, which neither history nor replay holds. Set "
        "history=1 and replay.reanalyse=0.": (
            recipe.knows_rules and (config.history > 1 or config.replay.reanalyse)
        ),
        "A value prefix follows one line of play, and chance branches it. Set "
        "targets.value_prefix=false.": recipe.learns_chance and config.targets.value_prefix,
        "Your own dynamics takes actions, and stochastic_muzero's also takes chance codes.": (
            recipe.learns_chance and own.dynamics is not None
        ),
        "Symmetries rearrange a list of all actions, which sampled_muzero does not keep. Set "
        "replay.symmetries=false.": recipe.samples and config.replay.symmetries,
    }
    for reason, holds in faults.items():
        if holds:
            raise InputError(reason)
    has_dice = recipe.knows_rules and simulator is not None and simulator.is_stochastic
    _check_search(search, recipe, recipe.learns_chance or has_dice, own_policy)


def _check_search(search: SearchConfig, recipe: Recipe, has_chance: bool, own_policy: bool) -> None:
    def refuse(keys: tuple[str, ...], reason: str) -> None:
        for key in keys:
            if getattr(search, key) != SearchConfig.model_fields[key].default:
                raise InputError(f"search.{key}={getattr(search, key)} {reason}.")

    if search.rule == "gumbel":
        refuse(_BY_VISITS, "does not fit Sequential Halving. Add search.rule=puct or ucb1")
    if search.rule in ("puct", "gumbel"):
        refuse(("c",), "is for ucb1 and textbook_puct. See search.c_init and search.value_scale")
    if search.backend == "mctx":
        refuse(_BY_VISITS + ("rule",) * (search.rule not in ("puct", "gumbel")), "is not in mctx")
    if not recipe.knows_rules:
        refuse((*_ROLLOUTS, "solver"), "needs the true rules, which MuZero is not given")
    if recipe.samples:
        refuse(("rave",), "needs the same actions at every node, and sampled ones differ")
    if not recipe.learns:
        refuse(("rollout_weight", "rollout_policy"), "needs a network, and uct has none")
    elif not search.rollout_weight:
        refuse(_ROLLOUTS, "needs search.rollout_weight above 0")
        if own_policy:
            raise InputError("A rollout policy needs the true rules and search.rollout_weight.")
    if has_chance:
        refuse(("solver", "rave", "backend"), "cannot be used with chance nodes")
    if search.rave:
        refuse(("rollouts",), "cannot be used with search.rave, which follows one rollout")
    if search.leaves > 1 and search.form == "sweep":
        refuse(("form",), "cannot be used with search.leaves")
    if search.trees * search.leaves > search.simulations:
        raise InputError("search.trees times search.leaves must be at most search.simulations.")
