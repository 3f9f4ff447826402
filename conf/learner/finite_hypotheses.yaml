# Bayes' rule over a table of hypotheses.
_target_: nevidence.FiniteHypotheses
noise: 0.05
prior_weight: 1.0
