"""The scenario and sample data of `flakebot demo`."""
