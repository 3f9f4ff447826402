# @package _global_
# Documents: plain text, LDA-C counts with a vocabulary, or a table of counts.
defaults:
  - /learn
  - override /representation: none
  - override /learner: topic_model

task:
  _target_: nevidence.read_documents
  path: ???
  vocabulary: null
  per: null
  stop_words: []
  min_count: 1
  max_words: null
  lowercase: true
  also: ""
