# Goldwater's word segmentation, with independent words.
_target_: nevidence.UnigramSegmenter
concentration: 20.0
stop: 0.5
end_prior: 2.0
sweeps: null  # Until the chain has settled.
stages: 10
temperature: 1.0
