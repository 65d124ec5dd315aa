"""Where to run next, and how many runs a round has."""
