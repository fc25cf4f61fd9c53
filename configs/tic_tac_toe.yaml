env: tic_tac_toe
env_steps: 300000
num_envs: 128
opening_moves: 6
network: {torso: mlp, width: 128}
search: {simulations: 16}
targets: {unroll: 3, n: 9}
replay: {batch_size: 256, ratio: 4}
loss: {consistency: 0}
evaluation: {episodes: 128}
