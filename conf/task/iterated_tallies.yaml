# @package _global_
# Chains of learners who pass on how often a variant occurs.
defaults:
  - /iterated
  - override /representation: none
  - override /learner: beta_binomial

task:
  _target_: nevidence.read_tallies
  path: ???  # A starting count, a list of them, or a table with the column `observed`.
