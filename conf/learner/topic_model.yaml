# Latent Dirichlet allocation, by collapsed Gibbs sampling.
_target_: nevidence.TopicModel
topics: 20
alpha: 0.1
beta: 0.01
search: null
sweeps: null  # Until the chain has settled.
