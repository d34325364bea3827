"""Import: from files to transcripts, and the sources and queues that feed it."""
