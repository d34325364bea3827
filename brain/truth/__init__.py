"""What is true: the claims' facts, placed in time and run through the rules."""
