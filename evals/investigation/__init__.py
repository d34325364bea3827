"""`brain eval investigate`: retract observations, and count stale and lost conclusions."""
