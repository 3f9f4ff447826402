# @package _global_
# Your own table of acoustic measurements: a row for each sound, grouped into word tokens.
defaults:
  - /learn
  - override /representation: none
  - override /learner: lexical_distributional
task:
  _target_: nevidence.read_sounds
  path: ???
  dimensions: null     # The columns of measurements. By default, all but the three below.
  token: token
  category: category
  word: word
  drop_missing: false
