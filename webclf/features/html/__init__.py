"""From a page's bytes to its text, zone by zone."""
