# Chains of learners converge to their prior, or reveal their bias.
name: iterated_learning
chains: 100000
