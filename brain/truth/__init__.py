"""Truth maintenance: evaluates the claims' facts over time and through the Datalog rules."""
