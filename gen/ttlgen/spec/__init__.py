"""YAML to a validated, frozen model."""
