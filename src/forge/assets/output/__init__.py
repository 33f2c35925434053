"""A batch's folder: each shot's progress, pictures and winner."""
