"""The triangular factor and its updates: arrays in, arrays out."""
