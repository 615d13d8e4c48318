"""The service's and the repositories' settings, and the App manifest."""
