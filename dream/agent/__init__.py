"""The engine in which a model explores the memory with tools, and writes to the stage."""
