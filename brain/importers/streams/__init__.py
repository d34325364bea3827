"""From the bytes of a file to its JSON values, without holding the file in memory."""
