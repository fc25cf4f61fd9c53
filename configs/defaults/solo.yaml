num_envs: 64
