"""A model's Flax modules, by name, with one tree of variables for them all."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import flax.linen as nn
from jax import Array

from muzero_envs.errors import InputError, nearest

Params = Any
"""Flax variables: the trained "params", and running "statistics". Both go by module name."""


class Networks(Mapping[str, nn.Module]):
    """An immutable mapping from names to modules."""

    def __init__(self, **modules: nn.Module | None):
        """A module that is None is left out."""
        self._modules = {name: module for name, module in modules.items() if module is not None}

    def apply(self, params: Params, name: str, *inputs: Any, **options: Any) -> Any:
        """Calls one module. `options` are those of Flax's `apply`."""
        if name not in self:
            raise InputError(f"The model has no '{name}' network. {nearest(name, self)}")
        variables = {collection: trees.get(name, {}) for collection, trees in params.items()}
        return self[name].apply(variables, *inputs, **options)

    def init(self, key: Array, use_all: Callable[[Callable[..., Any]], None]) -> Params:
        """New variables. `use_all` must call its argument with each module's name and inputs."""
        modules = self

        class All(nn.Module):
            @nn.compact
            def __call__(self) -> None:
                use_all(lambda name, *inputs: modules[name].copy(name=name)(*inputs))

        return All().init(key)

    def __getitem__(self, name: str) -> nn.Module:
        return self._modules[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __len__(self) -> int:
        return len(self._modules)

    def __hash__(self) -> int:
        return hash(frozenset(self))  # A user's module need not be hashable.
