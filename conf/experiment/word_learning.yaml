# The suspicious coincidence in word learning, under strong and weak sampling.
name: word_learning
