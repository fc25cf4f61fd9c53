"""Every setting, with its default and its limits. docs/configuration.md explains each one."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, PrivateAttr, field_validator, model_validator

from muzero_envs.settings import AnyCase, AtariConfig, EnvSettings, Float, Int, Section


class NetworkConfig(Section):
    torso: Annotated[Literal["auto", "mlp", "residual", "conv_mlp", "pixel"], AnyCase] = "auto"
    width: Int = Field(128, ge=2, le=16_384)
    channels: Int = Field(32, ge=2, le=4096)
    kernel: Int = Field(3, ge=1, le=19)
    patch: Int = Field(1, ge=1, le=32)
    blocks: Int = Field(1, ge=1, le=128)
    head_blocks: Int = Field(0, ge=0, le=128)
    pooling: bool = False
    view_radius: int = Field(0, ge=0, le=19)
    standardize_observations: bool = True
    remove_background: bool = False
    latent_norm: Annotated[Literal["layer", "min_max"], AnyCase] = "layer"
    dtype: Annotated[Literal["float32", "bfloat16"], AnyCase] = "float32"
    bins: Int = Field(101, ge=2, le=10_001)
    max_return: Float | None = Field(None, gt=0, le=1e12)
    value_mean: Annotated[Literal["return", "transformed"], AnyCase] = "return"
    projection: Int = Field(0, ge=0, le=16_384)
    codes: Int = Field(32, ge=2, le=4096)
    lstm_width: Int = Field(64, ge=1, le=16_384)


class SearchConfig(Section):
    simulations: Int = Field(16, ge=0, le=1_000_000)
    backend: Annotated[Literal["native", "mctx"], AnyCase] = "native"
    form: Annotated[Literal["auto", "scalar", "sweep", "lockstep", "pallas"], AnyCase] = "auto"
    rule: Annotated[Literal["auto", "gumbel", "puct", "textbook_puct", "ucb1"], AnyCase] = "auto"
    min_q_range: Float = Field(0.1, ge=0)
    play_temperature: Float = Field(0.0, ge=0)
    # Gumbel
    considered_actions: Int = Field(16, ge=1, le=1024)
    value_scale: Float = Field(0.1, gt=0)
    gumbel_scale: Float = Field(2.0, ge=0)
    halving: Annotated[Literal["auto", "rounds", "sequential"], AnyCase] = "sequential"
    # PUCT
    q_range: Annotated[Literal["siblings", "tree"], AnyCase] = "siblings"
    c_init: Float = Field(1.25, ge=0)
    c_base: Float = Field(19652.0, gt=0)
    dirichlet_fraction: Float = Field(0.25, ge=0, le=1)
    dirichlet_alpha: Float = Field(0.3, gt=0)
    temperature: Float = Field(1.0, ge=0)
    temperature_schedule: tuple[tuple[Float, Float], ...] = ()
    # Sampled MuZero, and simulators with chance
    samples: Int = Field(8, ge=2, le=1024)
    sample_temperature: Float = Field(1.0, ge=0.1, le=100)
    draws: Int = Field(128, ge=1, le=1024)
    # The rest of the family
    c: Float | None = Field(None, ge=0, le=1e12)
    final_move: Annotated[Literal["visits", "mean"], AnyCase] = "visits"
    rollout_weight: Float = Field(0.0, ge=0, le=1)
    rollout_policy: Annotated[Literal["uniform", "network"], AnyCase] = "uniform"
    rollouts: Int = Field(1, ge=1, le=4096)
    rave: Float = Field(0.0, ge=0, le=1e12)
    widening: Float = Field(0.0, ge=0, le=1e6)
    widening_exponent: Float = Field(0.5, ge=0, le=1)
    solver: bool = False
    win: Float = Field(1.0, gt=0, le=1e12)
    trees: Int = Field(1, ge=1, le=4096)
    leaves: Int = Field(1, ge=1, le=4096)

    @field_validator("halving")
    @classmethod
    def _is_the_same_on_all_hardware(cls, halving: str) -> str:
        return "sequential" if halving == "auto" else halving

    @field_validator("temperature_schedule")
    @classmethod
    def _is_in_order(
        cls, schedule: tuple[tuple[float, float], ...]
    ) -> tuple[tuple[float, ...], ...]:
        starts = [start for start, _ in schedule]
        if starts != sorted(set(starts)) or not all(0 <= s <= 1 and t >= 0 for s, t in schedule):
            raise ValueError(
                "expected pairs of a rising fraction of the run and a temperature, such as "
                "[[0.5, 0.5], [0.75, 0.25]]"
            )
        return schedule

    @model_validator(mode="after")
    def _mctx_has_these_options(self) -> "SearchConfig":
        for key, value in (("q_range", "tree"), ("halving", "rounds")):
            instead = type(self).model_fields[key].default
            if self.backend == "mctx" and getattr(self, key) == value:
                raise ValueError(f"mctx has no {key}={value}. Set search.{key}={instead}")
        return self


class TargetConfig(Section):
    unroll: Int = Field(5, ge=1, le=100)
    n: Int = Field(10, ge=1, le=10_000)
    td_lambda: Float = Field(1.0, ge=0, le=1)
    bootstrap: Annotated[Literal["target_network", "search"], AnyCase] = "target_network"
    update_rate: Float = Field(0.05, gt=0, le=1)
    value_prefix: bool = False
    off_policy_correction: Float = Field(0.0, ge=0, le=1)


class ReplayConfig(Section):
    capacity: Int = Field(100_000, ge=1, le=10**9)
    batch_size: Int = Field(128, ge=1, le=2**20)
    ratio: Float = Field(8.0, gt=0, le=10_000)
    warmup_steps: Int = Field(0, ge=0)
    symmetries: bool = False
    reanalyse: Float = Field(0.0, ge=0, le=0.9999)
    priority_exponent: Float = Field(0.0, ge=0, le=2)
    importance_exponent: Float = Field(0.4, ge=0, le=1)
    frames: Annotated[Literal["auto", "device", "host"], AnyCase] = "auto"


class AugmentationConfig(Section):
    shift: Int = Field(0, ge=0, le=64)
    intensity: Float = Field(0.0, ge=0, le=0.5)


class OptimizerConfig(Section):
    name: Annotated[Literal["adamw", "sgd"], AnyCase] = "adamw"
    learning_rate: Float = Field(2e-3, gt=0, le=10)
    momentum: Float = Field(0.9, ge=0, lt=1)
    warmup_updates: Int = Field(0, ge=0, le=10**9)
    schedule: Annotated[Literal["cosine", "exponential"], AnyCase] = "cosine"
    final_rate_fraction: Float = Field(0.1, ge=0, le=1)
    weight_decay: Float = Field(1e-4, ge=0)
    max_gradient_norm: Float | None = Field(5.0, gt=0)

    @model_validator(mode="after")
    def _can_reach_the_final_rate(self) -> Self:
        if self.schedule == "exponential" and not self.final_rate_fraction:
            raise ValueError("an exponential schedule needs final_rate_fraction above 0")
        return self


class LossConfig(Section):
    policy: Float = Field(1.0, ge=0)
    value: Float = Field(1.0, ge=0)
    reward: Float = Field(1.0, ge=0)
    turn: Float = Field(0.0, ge=0)
    consistency: Float = Field(1.0, ge=0)
    chance: Float = Field(1.0, ge=0)
    commitment: Float = Field(0.01, ge=0)
    observation: Float = Field(0.0, ge=0)
    entropy: Float = Field(0.2, ge=0)


class EvaluationConfig(Section):
    count: Int = Field(5, ge=1, le=100_000)
    episodes: Int = Field(32, ge=1, le=10**7)


class CheckpointConfig(Section):
    count: Int = Field(20, ge=1, le=100_000)
    minutes: Float = Field(30.0, gt=0)
    resumable: bool = True


@dataclass(frozen=True)
class Origin:
    """Who set a config's keys. Configs with the same values are equal, whatever their origins."""

    typed: frozenset[str] = field(default=frozenset(), compare=False)
    """By the user, who has yet to be told if one has no effect."""
    written: frozenset[str] = field(default=frozenset(), compare=False)
    """By the user, in any way. A file that lists a key at its default has not `typed` it."""
    inherited: frozenset[str] = field(default=frozenset(), compare=False)
    """By a preset, or by the defaults for an environment's id."""
    is_known: bool = field(default=True, compare=False)


class Config(EnvSettings):
    """All settings of a run. An algorithm's own are under its name, as in `config.mine.c`."""

    model_config = ConfigDict(extra="allow")
    _origin: Origin = PrivateAttr(Origin(is_known=False))

    algorithm: Annotated[str, AnyCase] = "gumbel_muzero"
    seed: Int = Field(0, ge=0, lt=2**31)
    env_steps: Int = Field(100_000, ge=1, le=10**13)
    num_envs: Int = Field(16, ge=1, le=2**20)
    steps_per_iteration: Int = Field(8, ge=1, le=100_000)
    opening_moves: Int = Field(0, ge=0, le=1000)
    history: Int = Field(1, ge=1, le=256)
    reward_clip: Float | None = Field(None, gt=0)
    discount: Float = Field(0.997, gt=0, le=1)
    network: NetworkConfig = NetworkConfig()
    search: SearchConfig = SearchConfig()
    targets: TargetConfig = TargetConfig()
    replay: ReplayConfig = ReplayConfig()
    augmentation: AugmentationConfig = AugmentationConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    loss: LossConfig = LossConfig()
    evaluation: EvaluationConfig = EvaluationConfig()
    checkpoint: CheckpointConfig = CheckpointConfig()
    atari: AtariConfig = AtariConfig()

    @property
    def origin(self) -> Origin | None:
        """None unless `make_config` built this config."""
        return self._origin if self._origin.is_known else None

    def with_origin(self, origin: Origin) -> Self:
        copy = self.model_copy()
        copy._origin = origin
        return copy

    def as_reported(self) -> Self:
        """The same config, whose settings with no effect are not reported again."""
        return self.with_origin(replace(self.origin or Origin(), typed=frozenset()))

    @model_validator(mode="after")
    def _has_no_unknown_key(self) -> Self:
        if unknown := (self.model_extra or {}).keys() - {self.algorithm}:
            raise ValueError(f"unknown key '{min(unknown)}'")
        return self
