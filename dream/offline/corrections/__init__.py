"""Closing the claims that later words overturn."""
