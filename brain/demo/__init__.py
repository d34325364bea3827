"""The demo: an invented history, dreamt offline and by a recorded model, and a tour of the result."""
