# stack.toml adds the settings, the published ports and the data folder.
services:
  bookshelf-api:
    build:
      context: app
      dockerfile: ../docker/api.Dockerfile
      args: &base
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.11-slim}
    depends_on: [book-metadata]
    # The limit on descriptors is the platform's: code cannot raise it.
    ulimits:
      nofile: 256

  book-metadata:
    build:
      context: upstream
      dockerfile: ../docker/metadata.Dockerfile
      args: *base
