"""How often each part of Brain is right: the gate, search, the offline engine and redaction."""
