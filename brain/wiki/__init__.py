"""`Tree`, a commit with pending changes applied, and queries on its claims, pages and sessions."""
