# Whether a network uses the absence of a sentence, under each representation.
name: network_absence
networks: 128      # Seeds in each specification.
experiments: [1]   # Any of Hsu & Griffiths' 1, 2 and 3.
models: [grammatical_counts, labelled_counts, grammaticality_first, sentence_first, positions, elman, lstm]
