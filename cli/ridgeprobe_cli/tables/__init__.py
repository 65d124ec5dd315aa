"""What each kind of table means: inputs, points, results, runs and measurements."""
