env: minatar-breakout
env_steps: 300000
num_envs: 64
discount: 0.99
network: {torso: conv_mlp, width: 128, channels: 16, bins: 41, max_return: 100}
search: {simulations: 8}
targets: {unroll: 3, n: 5}
replay: {batch_size: 128, ratio: 4}
