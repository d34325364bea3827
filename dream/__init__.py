"""Dream: turns sessions into linked, cited pages. Start reading at `run.py`."""
