"""An OpenAI-compatible images endpoint as a renderer. That API takes no seed."""

import os
from collections.abc import Sequence

from forge.assets.pictures import encoded, first_frame
from forge.assets.renderers.base import BaseRenderer, RenderFailed, RenderJob
from forge.assets.shots import column_name
from forge.model import BadAnswer, ModelClient, ModelSettings
from forge.model.settings import check_url
from forge.store import write_atomic

LONGEST_RENDER_SECONDS = 1e6  # Each job brings its own time-out.


class ImagesRenderer(BaseRenderer):
    takes_seed = False

    def __init__(
        self,
        url: str,
        model: str,
        *,
        key: str | None = None,
        size: str | None = None,
        binds: Sequence[str] = (),
    ) -> None:
        """Each of `binds` is COLUMN=FIELD, or `reference` to send those to /images/edits."""
        pairs = (it.partition("=") for it in binds)
        self._fields = {column_name(column): (name or column).strip() for column, _, name in pairs}
        self._edits = self._fields.pop("reference", None) is not None
        check_url(url, "--images-url")
        url = url.rstrip("/").removesuffix("/images/generations")
        if key is None:
            same_server = url == os.environ.get("FORGE_MODEL_URL", "").strip().rstrip("/")
            shared = os.environ.get("FORGE_MODEL_KEY", "") if same_server else ""
            key = os.environ.get("FORGE_IMAGES_KEY", shared).strip()
        self._client = ModelClient(ModelSettings(model, url, key, LONGEST_RENDER_SECONDS))
        self._size, self.binds = size, [it for it in self._fields if it != "negative"]

    def render(self, job: RenderJob) -> None:
        given = self.bound(job.columns) | {"negative": job.negative}
        fields = {name: given[it] for it, name in self._fields.items() if given[it] != ""}
        references = [encoded(first_frame(it)) for it in job.each_reference * self._edits]
        try:
            picture = self._client.draw(
                job.prompt,
                size=self._size,
                seconds=job.timeout_seconds,
                references=references,
                fields=fields,
            )
        except BadAnswer as error:
            raise RenderFailed(str(error)) from None
        write_atomic(job.output, picture)
