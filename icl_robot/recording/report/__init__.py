"""A bag as a page and a table."""
