"""Where each method stands, on each case and over all of them."""
