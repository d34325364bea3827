"""What every agent is made of: a model, tools, a budget, a trace, and the loop that runs them."""
