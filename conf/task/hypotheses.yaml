# @package _global_
# A table of hypotheses, and the data from which to infer one.
defaults:
  - /learn
  - override /representation: none
  - override /learner: finite_hypotheses

task:
  _target_: nevidence.read_hypotheses
  path: ???
  observed: null  # A table of data, or a list of signals.
