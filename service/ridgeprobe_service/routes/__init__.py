"""Routes: each parses, calls the store or a model, and answers."""
