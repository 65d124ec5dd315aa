"""Tables as people save them: bounds, points, results and runs."""
