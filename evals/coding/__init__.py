"""`brain eval coding`: score a memory of a coding history against labels."""
