"""The SQLite store of pages."""
