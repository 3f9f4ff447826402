# @package _global_
# Your own table of examples: numeric inputs, with a label or with real targets.
defaults:
  - /learn
  - override /representation: none
  - override /learner: supervised
task:
  _target_: nevidence.read_examples
  path: ???
  inputs: null         # The columns to predict from. By default, all the others.
  label: label
  targets: null        # Columns of real numbers to predict, in place of a label.
  held_out: 0.2
  test: null           # A second table to test on, in place of that share.
  split_seed: 0
