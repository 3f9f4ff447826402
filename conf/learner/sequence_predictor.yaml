# A network that predicts each next symbol.
_target_: nevidence.SequencePredictor
cell:
  _target_: nevidence.LSTM  # Or nevidence.Elman, or nevidence.Window.
  units: 16
rate: 0.01
optimiser: adam
batch_size: 32
embedding: 16
spread: 1.0
decay: 0.0
dropout: 0.0
sweeps: 100
