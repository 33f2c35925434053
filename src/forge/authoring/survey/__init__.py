"""First guesses about a service, from its files. What cannot be guessed becomes a note."""
