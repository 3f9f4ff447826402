# An Elman network or LSTM that reads a sentence token by token. Use representation=positions.
_target_: nevidence.RecurrentNetwork
cell:
  _target_: nevidence.Elman  # Or nevidence.LSTM.
  units: 16
rate: 0.05
optimiser: sgd
output: linear     # Or softmax, logistic.
batch_size: 1
