"""Where an option such as `--out` says that one file should go."""

from pathlib import Path


def output_file(typed: str, usual_name: str) -> Path:
    """A folder gets a file of the usual name. A slash at the end names a new folder."""
    path = Path(typed).expanduser()
    return path / usual_name if typed.endswith(("/", "/.")) or path.is_dir() else path
