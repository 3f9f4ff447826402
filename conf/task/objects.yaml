# @package _global_
# Objects with discrete features, some of which are taught as members of categories.
defaults:
  - /learn
  - override /representation: none
  - override /learner: overhypotheses

task:
  _target_: nevidence.read_objects
  path: ???
  features: null  # The columns of features, if not all the others.
  values: null    # How many values a feature can take, as in 10 or {shape:10}.
