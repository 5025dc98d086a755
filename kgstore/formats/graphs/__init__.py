"""Graph formats: RDF, GraphML, NetworkX and scene graphs."""
