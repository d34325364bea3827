"""Asking what is true and why, at any time, and keeping the rules."""
