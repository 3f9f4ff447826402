# Phonetic categories learned together with a lexicon (Feldman, Griffiths & Morgan 2009).
_target_: nevidence.LexicalDistributional
concentration: 1.0
spread: 0.25           # A category's expected SD, as a share of that of all the sounds.
strength: 1.0
lexical_concentration: 1.0
stop: 0.5
initial: 16
capacity: 64           # It grows if the data use it up.
sweeps: null  # Until the chain has settled.
