"""Learners of grammars."""
