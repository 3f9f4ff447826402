# Learns how uniform categories are in each feature, along with each category.
_target_: nevidence.Overhypotheses
mean_concentration: 1.0
chains: 4
warmup: 500
draws: 1000
