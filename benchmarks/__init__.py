"""Side-by-side measurements of webclf and its peers."""
