"""The tools with which a Dream's author, the model that writes pages, reads the wiki and edits the stage."""
