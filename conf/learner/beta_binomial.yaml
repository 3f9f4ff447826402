# A share of the variants in each context, under a symmetric beta prior.
_target_: nevidence.BetaBinomial
alpha: 1.0
