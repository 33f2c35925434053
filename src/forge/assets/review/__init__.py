"""What a person sees of a batch, and what they decide."""
