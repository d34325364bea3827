"""Parse and write the files of a memory. Nothing here touches the disk or Git."""
