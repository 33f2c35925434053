from tests.model.isolation import own_home  # noqa: F401
