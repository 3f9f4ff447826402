# Goldwater's word segmentation, with each word depending on the one before.
_target_: nevidence.BigramSegmenter
concentration: 3000.0
pair_concentration: 100.0
stop: 0.2
edge: 0.5
sweeps: null  # Until the chain has settled.
stages: 10
temperature: 1.0
