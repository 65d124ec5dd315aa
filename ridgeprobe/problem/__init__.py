"""What the user states, and what has been run: domains, the spec, points and results."""
