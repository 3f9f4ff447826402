# @package _global_
# Strings or sentences: one to a line, or a table with the columns string, count and label.
defaults:
  - /learn
  - override /representation: none
  - override /learner: ngram

task:
  _target_: nevidence.read_strings
  path: ???
  separator: null
  columns: null
  sample_size: null
  min_count: 1
  test: null
  positive: null       # The labels of the strings in the language, where their spelling does not tell.
