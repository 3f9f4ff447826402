# Learning from four categories that names go by shape.
name: shape_bias
