"""One module for each transcript format. Each implements `brain.importers.reading.Format`."""
