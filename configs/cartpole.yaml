env: CartPole-v1
env_steps: 20000
num_envs: 16
network: {width: 64, bins: 41, max_return: 400}
search: {simulations: 8}
targets: {unroll: 5, n: 50}
replay: {batch_size: 64, ratio: 6}
loss: {consistency: 5, entropy: 0.1}
evaluation: {count: 2, episodes: 16}
