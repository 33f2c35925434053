"""The renderer of `forge assets demo`: a procedural example, not an image model."""

from forge.assets.renderers.base import BaseRenderer, RenderJob
from forge.assets.renderers.sketch import draw


class ExampleRenderer(BaseRenderer):
    def render(self, job: RenderJob) -> None:
        first, *rest = draw(job.prompt, job.seed)
        first.save(job.output, "PNG", save_all=bool(rest), append_images=rest, duration=160, loop=0)
