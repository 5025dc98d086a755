"""Commands that decide which facts to believe."""
