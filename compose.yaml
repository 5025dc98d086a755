# Set NEO4J_PASSWORD (8 characters or more) and PGPASSWORD, then: docker compose up -d --wait
services:
  neo4j:
    image: neo4j:5.26.30-community
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?choose a password for Neo4j}
      NEO4J_server_memory_heap_max__size: 2g
      NEO4J_server_memory_pagecache_size: 1g
      NEO4J_dbms_usage__report_enabled: "false"
    ports:
      - 127.0.0.1:7474:7474
      - 127.0.0.1:7687:7687
    volumes:
      - neo4j:/data
    healthcheck:
      test: ["CMD-SHELL", "NEO4J_USERNAME=neo4j NEO4J_PASSWORD=\"$${NEO4J_AUTH#neo4j/}\" cypher-shell 'RETURN 1'"]
      interval: 10s
      timeout: 15s
      retries: 12
      start_period: 20s

  postgres:
    image: postgres:18.6
    restart: unless-stopped
    environment:
      POSTGRES_USER: kgstore
      POSTGRES_DB: kgstore
      POSTGRES_PASSWORD: ${PGPASSWORD:?choose a password for PostgreSQL}
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "kgstore"]
      interval: 5s
      timeout: 5s
      retries: 12

volumes:
  neo4j:
  postgres:
