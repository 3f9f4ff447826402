"""Learners that give strings a probability."""
