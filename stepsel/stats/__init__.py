"""Criteria, inference, descriptive statistics and diagnostics."""
