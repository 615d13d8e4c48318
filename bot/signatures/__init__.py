"""Failure signatures, and the decision whether two failures are the same."""
