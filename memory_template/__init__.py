"""What `brain init` lays down."""
