"""`brain connect`: putting the memory into a host's settings, and taking it out again."""
