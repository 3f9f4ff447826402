# Rosenblatt's perceptron: threshold units that learn from their mistakes.
_target_: nevidence.Perceptron
rate: 0.1
scale: 0.1
