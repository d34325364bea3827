"""One module for each transcript format. Each implements `brain.importers.transcripts.Format`."""
