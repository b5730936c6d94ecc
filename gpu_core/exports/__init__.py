"""A model as a file that CatBoost or an ONNX runtime can score, categorical features included."""
