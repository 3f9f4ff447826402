# A multilayer network, trained by back-propagation with any of Optax's optimisers.
_target_: nevidence.Network
hidden: [16]       # Units in each hidden layer. With none, and sgd, it is the delta rule.
activation: tanh   # Or logistic, relu.
bias: null         # By default, units have biases if there is a hidden layer.
scale: 1.0
rate: 0.05
optimiser: sgd
output: linear     # Or softmax, logistic.
batch_size: 1
