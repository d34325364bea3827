"""The tools with which a Dream's author reads the wiki and writes to the stage."""
