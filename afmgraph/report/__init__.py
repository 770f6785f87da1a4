"""Predictions as people read them: a summary and a picture."""
