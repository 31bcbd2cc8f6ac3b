"""Users' own files: read them, fit and certify on them, and predict on new ones."""
