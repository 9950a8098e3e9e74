"""Exact branch and bound over subsets of columns.

A node has fixed columns, which are in all of its subsets, and free ones. It branches on one term: fixed, or dropped.
The functions in tree, careful, fast and kernel are plain loops, so that they run as they are or compiled by numba.
"""
