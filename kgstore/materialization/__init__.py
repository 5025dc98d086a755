"""The only writer of evidence, entities and `FACT` relationships."""
