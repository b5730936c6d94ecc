"""Losses and metrics, under CatBoost's names.

`loss` and `metric` have the base classes, and `losses` and `metrics` find them by name. The docstring of `losses` says
how to add a loss.
"""
