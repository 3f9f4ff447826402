# One search for a grammar, on Yang & Piantadosi's regular and context-free languages.
name: grammar_induction
size: 1000
languages: null
