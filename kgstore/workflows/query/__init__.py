"""Commands that query the stored facts."""
