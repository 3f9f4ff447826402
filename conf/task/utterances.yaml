# @package _global_
# Utterances to segment into words, one to a line; any spaces serve only for scoring.
defaults:
  - /learn
  - override /representation: none
  - override /learner: unigram_segmenter

task:
  _target_: nevidence.read_utterances
  path: ???
  word_separator: " "
  symbol_separator: ""
