discount: 1.0
network: {bins: 21, max_return: 1.0}
