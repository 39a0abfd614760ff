"""The estimator and the public functions, which the package root exports and the adapters call."""
