"""Static analysis of GitHub Actions workflow files, without I/O."""
