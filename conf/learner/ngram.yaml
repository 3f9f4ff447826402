# An n-gram model of strings.
_target_: nevidence.Ngram
order: 3
smoothing: kneser_ney  # Or none, lidstone, witten_bell, absolute_discounting.
pseudocount: null      # For lidstone: 1 unless set.
discount: null         # For absolute_discounting and kneser_ney: 0.75 unless set.
