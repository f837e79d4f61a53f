"""The events of a run, and the view that folds them."""
