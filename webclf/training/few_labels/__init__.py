"""Learning from few labels: a teacher labels the unlabelled pages, and an SVM learns from it."""
