"""From a page's bytes to fields, terms and TF-IDF patterns."""
