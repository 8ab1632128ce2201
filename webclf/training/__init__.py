"""From labelled pages or rows to a model, and its scores."""
