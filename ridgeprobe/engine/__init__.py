"""A job: what it would cost, its one pure step, the rules of its life, and a local driver."""
