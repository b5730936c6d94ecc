"""Explaining and evaluating a trained model: SHAP values, feature importance, and metrics on labelled rows."""
