"""Time and memory benchmarks on synthetic data, reported as ratios within one run."""
