"""Notifications: detecting events, and delivering them to the operator's channels."""
