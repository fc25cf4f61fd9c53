# Made by: muzero train, with this file as its target
# Trained with 8 simulations, and packed by experiments/export_agent.py.
env: minatar-breakout
algorithm: gumbel_muzero
seed: 0
env_steps: 1000000
num_envs: 32
steps_per_iteration: 8
max_episode_steps: null
opening_moves: 0
history: 1
reward_clip: null
discount: 0.99
network:
  torso: conv_mlp
  width: 128
  channels: 16
  kernel: 5
  blocks: 1
  head_blocks: 0
  pooling: true
  standardize_observations: true
  latent_norm: layer
  dtype: float32
  bins: 41
  max_return: 100.0
  projection: 0
  lstm_width: 64
search:
  simulations: 8
  backend: native
  form: auto
  min_q_range: 0.2
  considered_actions: 16
  value_scale: 0.1
  gumbel_scale: 1.0
  halving: auto
  q_range: siblings
  c_init: 1.25
  c_base: 19652.0
  dirichlet_fraction: 0.25
  dirichlet_alpha: 0.3
  temperature: 1.0
targets:
  unroll: 2
  'n': 8
  td_lambda: 0.8
  bootstrap: search
  update_rate: 0.05
  value_prefix: false
  off_policy_correction: 0.0
replay:
  capacity: 100000
  batch_size: 128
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
  learning_rate: 0.002
  final_rate_fraction: 0.1
  weight_decay: 0.0001
  max_gradient_norm: 5.0
loss:
  policy: 1.0
  value: 1.0
  reward: 1.0
  turn: 2.0
  consistency: 0.0
  observation: 0.0
  entropy: 0.08
evaluation:
  count: 5
  episodes: 64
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
