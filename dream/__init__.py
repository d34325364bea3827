"""Dream: turning sessions into linked, cited pages."""
