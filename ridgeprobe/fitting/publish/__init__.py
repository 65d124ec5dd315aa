"""From a fit to a model: its directions, its warnings, and all else that is said of it."""
