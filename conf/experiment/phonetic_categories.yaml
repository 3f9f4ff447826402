# Vowel categories learned from sounds alone, and together with a lexicon.
name: phonetic_categories
tokens: 3000
sweeps: 300
runs: 2
