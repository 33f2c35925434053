"""Who responds: a brief goes in, and a submission and a transcript come out."""
