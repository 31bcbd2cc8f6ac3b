"""Online learning: forecast each label before it is revealed."""
