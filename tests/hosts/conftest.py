from prebuilt import prebuilt_memory


@prebuilt_memory
def memory(_):
    """An empty memory with no catalog, so that a hook reads the files, with their uncommitted edits."""
