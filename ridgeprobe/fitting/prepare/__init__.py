"""From a job's runs to the observations of an output: the same for every fit and every goal."""
