# @package _global_
# Chains of learners who pass on a function.
defaults:
  - /iterated
  - override /representation: none
  - override /learner: linear_bayes

task:
  _target_: nevidence.read_function
  path: ???
  inputs: [x]
  output: "y"
  intercept: true
  noise: null  # By default, what a Bayesian regression assumes.
