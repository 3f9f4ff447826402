# Each token in its position predicts the label. A recurrent network reads them in order.
_target_: nevidence.Positions
