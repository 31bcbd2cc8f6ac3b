"""Ordinary predictors, which the report shows beside the posteriors."""
