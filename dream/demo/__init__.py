"""The demo: an invented history, dreamt for real, and a tour of the result."""
