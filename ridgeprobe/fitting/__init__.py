"""From runs to a validated model: candidates, their stacking, and what is said of the result."""
