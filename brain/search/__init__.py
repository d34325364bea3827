"""Search over turns and claims."""
