# A network, or another online learner, trained in epochs on a table of examples.
_target_: nevidence.Supervised
learner:
  _target_: nevidence.Network
  hidden: [16]
  activation: tanh
  bias: null
  scale: 1.0
  rate: 0.01
  optimiser: adam
  output: linear   # softmax gives the probabilities of classes.
  batch_size: 32
shuffle: true
standardise: true
sweeps: 200
