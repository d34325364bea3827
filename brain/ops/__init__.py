"""The operations behind `Memory`, one a module or package."""
