# Goldwater's segmenters on child-directed speech, and beside people who heard an artificial language.
name: word_segmentation
unigram_sweeps: 2000
bigram_sweeps: 10000
