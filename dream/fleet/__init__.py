"""Dreams many memories at once. A coordinator holds the budgets and the report; workers hold no state."""
