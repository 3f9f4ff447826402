# Goldwater's word segmentation, with independent words.
_target_: nevidence.UnigramSegmenter
concentration: 20.0
stop: 0.5
end_prior: 2.0
sweeps: 2000
stages: 10
temperature: 1.0
