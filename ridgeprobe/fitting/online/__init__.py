"""The quick fits that steer a goal, which are judged by their forecasts of the next runs."""
