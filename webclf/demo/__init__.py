"""A site of real text that needs no network."""
