"""Commands that add and remove evidence."""
