"""An OpenAI-compatible images endpoint as a renderer. That API takes no seed."""

import os

from forge.assets.renderers.base import BaseRenderer, RenderFailed, RenderJob
from forge.model import BadAnswer, ModelClient, ModelSettings
from forge.model.settings import check_url
from forge.store import write_atomic

LONGEST_RENDER_SECONDS = 1e6  # Each job brings its own time-out.


class ImagesRenderer(BaseRenderer):
    takes_seed = False

    def __init__(
        self, url: str, model: str, *, key: str | None = None, size: str | None = None
    ) -> None:
        check_url(url, "--images-url")
        url = url.rstrip("/").removesuffix("/images/generations")
        if key is None:
            same_server = url == os.environ.get("FORGE_MODEL_URL", "").strip().rstrip("/")
            shared = os.environ.get("FORGE_MODEL_KEY", "") if same_server else ""
            key = os.environ.get("FORGE_IMAGES_KEY", shared).strip()
        self._client = ModelClient(ModelSettings(model, url, key, LONGEST_RENDER_SECONDS))
        self._size = size

    def render(self, job: RenderJob) -> None:
        try:
            picture = self._client.draw(job.prompt, size=self._size, seconds=job.timeout_seconds)
        except BadAnswer as error:
            raise RenderFailed(str(error)) from None
        write_atomic(job.output, picture)
