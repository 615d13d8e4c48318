"""Bytes in, failures out: CI logs and test reports."""
