"""The figures. Each kind finds its panels in a results table, and then draws them."""
