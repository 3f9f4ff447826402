# @package _global_
# How often people produce a variant, given how often they saw it.
defaults:
  - /fit
  - override /learner: beta_binomial

model:
  _target_: nevidence.Frequencies
  learner: ${learner}
  maximise: false
  shown: 10  # For a table without this column.
  trials: null  # Likewise. By default, as many as were shown.
free: [alpha]
