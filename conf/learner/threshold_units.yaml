# McCulloch-Pitts units with fixed weights. These make an AND gate.
_target_: nevidence.ThresholdUnits
weights: [[[1, 1]]]  # By layer, unit and input.
thresholds: [[2]]    # By layer and unit.
