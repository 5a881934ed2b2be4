"""Answering queries by id, and the probabilities of answers."""
