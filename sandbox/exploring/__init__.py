"""How an agent explores a memory: the read tools, and the names, pages and diffs behind them."""
