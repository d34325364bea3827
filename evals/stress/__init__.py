"""Stress runs. POSIX only: they are about SIGKILL and process groups."""
