"""Edition details, which book-metadata holds."""

from typing import Any

from bookshelf import settings, upstream
from bookshelf.cache import Cache

cache = Cache(settings.CACHE_ENTRIES, settings.CACHE_SECONDS)


def editions(isbns: list[str]) -> dict[str, dict[str, Any]]:
    params = {"lang": "en"}
    variant = tuple(sorted(params.items()))
    found = {isbn: cache.get((isbn, variant)) for isbn in isbns}
    if missing := [isbn for isbn in isbns if found[isbn] is None]:
        answer = upstream.call("/editions", {**params, "isbns": ",".join(missing)})
        for isbn in missing:
            found[isbn] = parse(answer[isbn])
            cache.put((isbn, variant), found[isbn])
    return found


def parse(record: dict[str, Any]) -> dict[str, Any]:
    return {"id": record["id"], "publisher": record["publisher"].strip(), "pages": record["pages"]}
