# @package _global_
# A curve of practice or forgetting: y = asymptote + scale (offset + rate x)^-exponent.
defaults:
  - /fit

model:
  _target_: nevidence.PowerCurve
  x: x  # The column of trials or times.
  y: "y"  # The column of responses.
  asymptote: 0.0
  scale: 1.0
  exponent: 0.5
  rate: 1.0
  offset: 1.0
  sd: null  # Fitted, where the method has a use for it.
free: [asymptote, scale, exponent]
method: least_squares
