"""Container registries, by the OCI distribution API."""
