"""A Dream's stage, and its way through the gate into the memory."""
