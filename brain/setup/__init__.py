"""`brain setup`: from nothing to a connected, dreamt, scheduled memory."""
