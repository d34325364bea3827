"""What a model needs to work on a memory: the tool loop, API clients, read tools and working sets."""
