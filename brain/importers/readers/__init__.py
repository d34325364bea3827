"""One module or package a format. Each provides what `brain.importers.reading.Format` asks."""
