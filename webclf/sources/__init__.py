"""Pages and tables from users' files, and back."""
