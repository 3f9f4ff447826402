# The beta-binomial learner on marbles, and its bias over generations.
name: regularisation
chains: 100000
