"""Learners of phonetic categories, from the distribution of sounds and from words."""
