# @package _global_
# Chains of Bayesian learners over a table of hypotheses.
defaults:
  - /iterated
  - override /representation: none
  - override /learner: finite_hypotheses

task:
  _target_: nevidence.read_hypotheses
  path: ???
  observed: null  # What the first learner sees: a table of data, or a list of signals.
  start: null  # Or the hypothesis that the first speaker holds.
