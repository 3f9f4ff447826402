"""Learners that find the words in unsegmented utterances."""
