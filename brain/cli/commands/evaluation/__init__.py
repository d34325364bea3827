"""The commands of `brain eval`. Each imports its code from `evals` only when it runs."""
