"""The Celery app, the task dispatcher and the processes that run them."""
