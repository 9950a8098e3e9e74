"""Choosing terms, and repeating the choice on other rows."""
