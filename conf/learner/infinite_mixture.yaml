# Phonetic categories as a Dirichlet-process mixture of Gaussians.
_target_: nevidence.InfiniteMixture
concentration: 1.0
spread: 0.25           # A category's expected SD, as a share of that of all the sounds.
strength: 1.0
initial: 16
capacity: 64           # It grows if the data use it up.
sweeps: null  # Until the chain has settled.
