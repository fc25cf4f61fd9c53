# The settings of a run.
env: null
max_episode_steps: null
players: null
channel_axis: auto
pixels: null
algorithm: gumbel_muzero
seed: 0
env_steps: 4096
num_envs: 4
steps_per_iteration: 8
opening_moves: 4
history: 1
reward_clip: null
discount: 0.997
network:
  torso: auto
  width: 16
  channels: 32
  kernel: 3
  patch: 1
  blocks: 1
  head_blocks: 0
  pooling: false
  view_radius: 0
  standardize_observations: true
  remove_background: false
  latent_norm: layer
  dtype: float32
  bins: 21
  max_return: null
  value_mean: return
  projection: 0
  codes: 32
  lstm_width: 64
search:
  simulations: 8
  backend: native
  form: auto
  rule: auto
  min_q_range: 1.0
  play_temperature: 0.0
  considered_actions: 16
  value_scale: 0.1
  gumbel_scale: 1.0
  halving: sequential
  q_range: siblings
  c_init: 1.25
  c_base: 19652.0
  dirichlet_fraction: 0.25
  dirichlet_alpha: 0.3
  temperature: 1.0
  temperature_schedule: []
  samples: 8
  sample_temperature: 1.0
  draws: 128
  c: null
  final_move: visits
  rollout_weight: 0.0
  rollout_policy: uniform
  rollouts: 1
  rave: 0.0
  widening: 0.0
  widening_exponent: 0.5
  solver: false
  win: 1.0
  trees: 1
  leaves: 1
targets:
  unroll: 2
  n: 3
  td_lambda: 1.0
  bootstrap: target_network
  update_rate: 0.05
  value_prefix: false
  off_policy_correction: 0.0
replay:
  capacity: 256
  batch_size: 32
  ratio: 4.0
  warmup_steps: 0
  symmetries: false
  reanalyse: 0.5
  priority_exponent: 0.5
  importance_exponent: 0.4
  frames: auto
augmentation:
  shift: 0
  intensity: 0.0
optimizer:
  name: adamw
  learning_rate: 0.01
  momentum: 0.9
  warmup_updates: 0
  schedule: cosine
  final_rate_fraction: 0.02
  weight_decay: 0.0001
  max_gradient_norm: 5.0
loss:
  policy: 1.0
  value: 1.0
  reward: 1.0
  turn: 1.0
  consistency: 0.0
  chance: 1.0
  commitment: 0.01
  observation: 0.0
  entropy: 0.0
evaluation:
  count: 1
  episodes: 4
checkpoint:
  count: 20
  minutes: 30.0
  resumable: true
atari:
  screen_size: 84
  grayscale: true
  frame_skip: 4
  sticky_actions: null
  noop_max: 30
  max_frames: 108000
  full_action_space: false
  fire_reset: false
  life_loss_terminal: false
# End of the settings.
