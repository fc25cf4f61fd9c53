# MinAtar Breakout, with acting, replay and learning all compiled.
env: minatar-breakout
env_steps: 1200000
num_envs: 64
discount: 0.99
network:
  torso: conv_mlp           # One convolution, then a vector as the latent state: cheap on a CPU.
  channels: 16
  width: 64
  bins: 41
  max_return: 100
search:
  simulations: 8
  min_q_range: 0.5
targets:
  unroll: 2
  n: 10
  bootstrap: search         # Saves the target network's pass over the frames.
replay:
  capacity: 50000
  batch_size: 128
  ratio: 3
loss:
  consistency: 0
  entropy: 0.02
evaluation:
  episodes: 64
