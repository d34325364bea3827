"""The parts of a tool-using agent: model interface, tools, budget, trace and the loop that runs them."""
