"""`brain doctor`: check the memory and its set-up, repair what is safe, and say how to fix the rest."""
