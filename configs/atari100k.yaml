# EfficientZero's Atari 100k protocol and sizes, for one GPU. Choose the game with env=.
env: ALE/Pong-v5
algorithm: efficientzero
env_steps: 100000           # 400,000 frames.
num_envs: 4
steps_per_iteration: 1
history: 4
reward_clip: 1
discount: 0.988054          # 0.997 for each of four frames.
atari:
  screen_size: 96
  grayscale: false
  frame_skip: 4
  sticky_actions: 0
  noop_max: 30
  max_frames: 108000
  full_action_space: false
  fire_reset: false
  life_loss_terminal: true  # In training only. Scores are of whole games.
network:
  torso: pixel
  patch: 1
  kernel: 3
  remove_background: false
  channels: 64
  blocks: 1
  width: 32
  bins: 601
  max_return: 60000         # The transform makes it about 300, so bins lie 1 apart.
  projection: 1024
  lstm_width: 512
search:
  simulations: 50
  q_range: tree
  c_init: 1.25
  c_base: 19652
  dirichlet_fraction: 0.25
  dirichlet_alpha: 0.3
  temperature: 1
targets:
  unroll: 5
  n: 5
  td_lambda: 1
  bootstrap: search
  value_prefix: true
  off_policy_correction: 0.3
replay:
  capacity: 110000          # Every step, and each cut game's last frame.
  batch_size: 256
  ratio: 313.5              # 120,000 updates.
  warmup_steps: 2000
  reanalyse: 0.99
  priority_exponent: 0.6
  importance_exponent: 0.4
augmentation:
  shift: 4
  intensity: 0.05
optimizer:
  learning_rate: 3e-4       # For AdamW. The paper uses SGD.
  weight_decay: 1e-4
  max_gradient_norm: 5
loss:
  policy: 1
  value: 0.25
  reward: 1
  consistency: 2
  entropy: 0
evaluation:
  count: 5
  episodes: 32
