# @package _global_
# A curve of practice or forgetting: y = asymptote + scale exp(-rate x).
defaults:
  - /fit

model:
  _target_: nevidence.ExponentialCurve
  x: x  # The column of trials or times.
  y: "y"  # The column of responses.
  asymptote: 0.0
  scale: 1.0
  rate: 0.1
  sd: null  # Fitted, where the method has a use for it.
free: [asymptote, scale, rate]
method: least_squares
