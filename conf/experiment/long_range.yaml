# Accuracy against the length of a dependency, for a bigram and three networks.
name: long_range
networks: 4            # Seeds for each kind of network.
