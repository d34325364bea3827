"""The packet: what the memory knows that bears on one question, within a budget."""
