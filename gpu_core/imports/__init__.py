"""Reading the models that CatBoost trained."""
