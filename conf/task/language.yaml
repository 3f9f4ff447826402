# @package _global_
# A sample of a formal language, by name, grammar or reference strings. The learner is then evaluated.
defaults:
  - /learn
  - override /representation: none
  - override /learner: ngram

task:
  _target_: nevidence.sample_language
  name: null
  grammar: null
  reference: null
  size: 100
  seed: ${seed}
  data_dir: ${data_dir}
