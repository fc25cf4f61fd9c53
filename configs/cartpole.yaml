env: CartPole-v1
env_steps: 20000
num_envs: 32
network: {width: 64, bins: 41, max_return: 400}
search: {simulations: 8}
evaluation: {count: 2}
