"""The graph on a Neo4j server, and other graphs that kgstore reads or exports to."""
