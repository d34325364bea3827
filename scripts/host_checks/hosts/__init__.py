"""One module for each host. There is no list to edit."""
