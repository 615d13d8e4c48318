"""A fake Jenkins whose multibranch pipelines report to the fake GitHub."""
