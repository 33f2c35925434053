"""The one HTML look. A page extends base.html, and comes out as one file that needs no network."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment


def render(template: str, /, **values: object) -> str:
    """Fill a template from pages/templates/. Every value is escaped; a missing one is an error."""
    page = _environment().get_template(template).render(values)
    # JSON that an agent wrote can hold half a character, which no file or reply can.
    return page.encode(errors="replace").decode()


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from forge import __version__
    from forge.pages import text

    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["forge_version"] = __version__
    environment.filters |= {it.__name__: it for it in (text.markdown, text.diff_lines, text.marked)}
    return environment
