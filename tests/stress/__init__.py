"""The stress harness behind scripts/stress. POSIX only: it relies on SIGKILL and process groups."""
