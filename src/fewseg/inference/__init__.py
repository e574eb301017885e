"""Fitting examples and predicting masks."""
