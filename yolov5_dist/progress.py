"""How long work tells its caller what is happening."""


class Progress:
    """Says nothing. The command line passes a subclass that draws."""

    def say(self, text: str) -> None:
        """One line worth keeping on the screen."""

    def advance(self, label: str, done: float, total: float, note: str = "") -> None:
        """Move the bar called `label`; it goes away once `done` reaches `total`."""


SILENT = Progress()
