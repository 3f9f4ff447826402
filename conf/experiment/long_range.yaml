# Accuracy against the length of a dependency, for a bigram and three networks.
name: long_range
