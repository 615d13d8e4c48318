"""The version of the signature algorithm."""

# Increment this when a change to bot.signatures alters which failures match. `flakebot release` then regroups them.
SIGNATURE_VERSION = 2
