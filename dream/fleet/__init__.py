"""Dreaming many memories. One coordinator keeps the budgets and the report; workers keep nothing."""
