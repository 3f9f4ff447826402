# Word segmentation at dips in the transitional probability.
_target_: nevidence.TransitionSegmenter
threshold: null
