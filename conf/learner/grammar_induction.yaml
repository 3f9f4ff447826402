# Bayesian induction of a probabilistic context-free grammar.
_target_: nevidence.GrammarInduction
nonterminals: 12
chains: 16
substrings: 200
sweeps: 16
