"""The `space` domain: inputs with distributions, correlations and linear constraints."""
