"""Question-answering studies (`ablate`, `qa` and `suite`): ask readers, score the answers and report."""
