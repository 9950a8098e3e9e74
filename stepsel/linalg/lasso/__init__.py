"""Minimising a quadratic plus a penalty. Arrays run over a stack of problems, such as folds, and then the columns."""
