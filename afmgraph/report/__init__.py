"""Predictions as people read them: a summary, a figure, a web page and a notebook's view."""
