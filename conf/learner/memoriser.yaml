# The relative frequencies of the training strings.
_target_: nevidence.Memoriser
