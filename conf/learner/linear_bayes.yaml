# Bayesian linear regression.
_target_: nevidence.BayesianLinearRegression
prior_mean: 0.0
prior_scale: 1.0
noise_variance: 0.1
