"""`brain doctor`: looks at every layer, mends what is safe to mend, and gives a remedy for the rest."""
