# The delta rule, or another online learner, as a predictor of the next symbol.
defaults:
  - /learner@rule: delta
  - _self_

_target_: nevidence.DeltaPredictor
window: 2
floor: 0.001
shuffle: true
sweeps: 10
