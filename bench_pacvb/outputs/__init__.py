"""What a score predicts."""
