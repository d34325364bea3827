"""What Brain costs in time and memory, as ratios from one run on invented data."""
