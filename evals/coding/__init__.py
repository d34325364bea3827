"""A memory of a coding history, measured against labels."""
