"""The commands of `brain eval`. Each imports its work when it is called."""
