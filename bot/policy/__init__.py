"""Pure policies: waivers, the required check, automatic retry, issue closing and ownership."""
