"""Learners of the topics of documents."""
