# What algorithm=efficientzero switches on (Ye et al., 2021). Each part also works by itself.
network:
  projection: 256
targets:
  value_prefix: true
  off_policy_correction: 0.3
  bootstrap: search
replay:
  reanalyse: 0.75
  priority_exponent: 0.6
augmentation:
  shift: 4
  intensity: 0.05
loss:
  consistency: 2
