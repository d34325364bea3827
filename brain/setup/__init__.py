"""`brain setup`: create a memory, import history, run the first Dream, connect hosts and schedule."""
