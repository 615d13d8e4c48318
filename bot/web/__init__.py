"""The Flask app: the webhook, the setup page, the dashboard, the API for CI jobs and the metrics."""
