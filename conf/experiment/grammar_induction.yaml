# One search for a grammar, on every regular and context-free language.
name: grammar_induction
size: 1000
languages: null
