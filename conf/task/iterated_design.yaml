# @package _global_
# Chains of learners who pass on the labels of a design.
defaults:
  - /iterated

task:
  _target_: nevidence.read_design
  path: ???
  labels: null
