"""Tables, figures and a web page, all drawn from records."""
