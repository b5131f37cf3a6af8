"""Whole reviews in a browser. `../review.py` runs them."""
