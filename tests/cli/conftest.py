from prebuilt import prebuilt_memory


@prebuilt_memory
def memory(_):
    """An empty memory with no catalog, so that the first command has to build it."""
