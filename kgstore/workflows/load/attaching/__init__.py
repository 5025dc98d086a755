"""Support for `attach` and `detach`: reading and annotating an external Neo4j graph."""
