"""The catalogue and reviews behind the Bookshelf site."""
