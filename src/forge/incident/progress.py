"""How the work tells a person what it is doing. This one says nothing; the command line's does."""


class Progress:
    def phase(self, title: str) -> None:
        """A new step begins, and the one before is done."""

    def note(self, text: str) -> None:
        """Something worth keeping on the screen."""

    def step(self, text: str) -> None:
        """One of many like pieces of work is done."""

    def warn(self, text: str) -> None:
        pass

    def waiting(self, text: str) -> None:
        """What the step is waiting for just now."""

    def pause(self) -> None:
        """Something else needs the terminal, until the next phase."""
