# A word names a node of a tree, and small nodes make their examples likelier.
_target_: nevidence.SizePrinciple
strength: 1.0  # 1 for strong sampling, 0 for weak.
epsilon: 0.05
basic_bias: 1.0
