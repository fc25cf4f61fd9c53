"""Random play before training, which shows what an environment's spaces leave open."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from muzero_envs.base import EnvSpec
from muzero_envs.masks import Masks
from muzero_envs.pure import random_moves
from muzero_envs.stepping import Shown, Step, Stepper

_STEPS, _STARTS = 500, 16


@dataclass(frozen=True)
class Trial:
    """Nothing is played until it is asked for, so most environments are only reset once."""

    stepper: Stepper
    first: Shown  # After the first reset.
    actions: EnvSpec
    masks: Masks

    def starts(self) -> Iterator[Shown]:
        """The beginnings of several episodes."""
        return map(self.stepper.for_trial().reset, range(_STARTS))

    def play(self) -> Iterator[tuple[Shown, Step | None]]:
        """What is shown after a reset, and then after each of some hundreds of legal steps."""
        stepper, rng = self.stepper.for_trial(), np.random.default_rng(0)
        shown, step = stepper.reset(0), None
        for _ in range(_STEPS):
            yield shown, step
            waiting = None if step is None else step.waiting
            legal = self.masks.read(shown.facts, waiting)
            if not self.actions.has_move(legal).all():
                return  # Training and `check_env` report this when they meet it.
            step = stepper.step(self.actions.env_action(random_moves(self.actions, legal, rng)))
            shown = step.shown
