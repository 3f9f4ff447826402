# @package _global_
# Which objects people extend a word to, after some examples of it.
defaults:
  - /fit
  - override /learner: size_principle

model:
  _target_: nevidence.Generalisation
  learner: ${learner}
  taxonomy:
    _target_: nevidence.read_taxonomy
    path: ???
    form: tree  # Or similarities, as pairs or a matrix.
    linkage: average
    scale: null
  miss: 0.05
  false_alarm: 0.05
free: [epsilon, miss, false_alarm]
