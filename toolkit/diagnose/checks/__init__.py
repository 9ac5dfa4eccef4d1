"""The checks of `doctor` and `verify`. A check is a function from an analysis to findings."""
