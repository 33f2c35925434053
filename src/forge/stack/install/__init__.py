"""Outside programs and Python environments, fetched once into the cache."""
