"""From a user's file to a fitted and certified model."""
