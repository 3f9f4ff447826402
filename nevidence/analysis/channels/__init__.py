"""How each kind of data passes from one generation of learners to the next."""
