"""The issues that track flakes. Only `publishing` writes to GitHub, under the lease of the issue's task."""
