"""The gate's fifth check: a second judge, shown only a claim, its evidence and its neighbours."""
