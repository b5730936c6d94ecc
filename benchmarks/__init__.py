"""Boostyard beside CatBoost, LightGBM and XGBoost. Run `python -m benchmarks --help`."""
