"""Answering from the graph itself: rules, features, a ranker, probabilities and explanations."""
