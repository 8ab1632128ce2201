"""From text to words and terms."""
