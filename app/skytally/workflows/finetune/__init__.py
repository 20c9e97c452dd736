"""From an analyst's corrections to training data, and to a better model."""
