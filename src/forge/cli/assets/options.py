"""The options of `forge assets`, and the renderer that they choose."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from forge.assets import ComfyUIRenderer, CommandRenderer, ExampleRenderer, ImagesRenderer, Renderer
from forge.errors import BadInput


def _option(name: str, metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=help, **more)


Text = str | None
Number = float | None
Lore = Annotated[Path | None, _option("--lore", "FILE", "The lore, in Markdown or JSON.")]
Out = Annotated[Path, _option("--out", "DIR", "Where the pictures go. A batch there resumes.")]
Jobs = Annotated[int, _option("--jobs", "N", "Shots side by side.", min=1, max=256)]
MaxIterations = Annotated[
    int | None, _option("--max-iterations", "N", "Most renders of a shot after its first (3).")
]
MaxSeconds = Annotated[
    Number, _option("--max-seconds", "S", "Most seconds for one shot, in all (3600).")
]
MaxModelCalls = Annotated[
    int | None, _option("--max-model-calls", "N", "Most fixes to ask a model for, per shot (10).")
]
MinConfidence = Annotated[
    Number, _option("--min-confidence", "P", "The confidence that a skill needs (0.5).")
]
RenderTimeout = Annotated[
    Number, _option("--render-timeout", "S", "Most seconds for one render (900).")
]
BudgetRenders = Annotated[int | None, _option("--budget-renders", "N", "Stop at so many renders.")]
BudgetCalls = Annotated[
    int | None, _option("--budget-calls", "N", "Stop at so many calls to both models.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what the batch may take.")]
Identity = Annotated[
    bool | None,
    typer.Option(
        "--identity/--no-identity",
        help="Compare characters by their pictures. Default: on if the lore names a reference.",
    ),
]
AuditOnly = Annotated[
    bool,
    typer.Option(
        "--audit-only", help="Regenerate nothing. A shot with no image gets its first render."
    ),
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Start every shot over instead of resuming.")]
RendererCmd = Annotated[
    Text, _option("--renderer-cmd", "CMD", "Render with this program: {prompt, seed, output} in.")
]
ComfyUI = Annotated[Text, _option("--comfyui", "URL", "Render on this ComfyUI server.")]
Workflow = Annotated[Path | None, _option("--workflow", "FILE", "Its workflow, in API format.")]
Binds = Annotated[
    list[str] | None, _option("--bind", "COLUMN=INPUT", "Fill a renderer's input: prompt=6.text.")
]
OutputNode = Annotated[Text, _option("--output-node", "NODE", "The node that saves the picture.")]
ImagesUrl = Annotated[Text, _option("--images-url", "URL", "Render on this OpenAI-style API.")]
ImagesModel = Annotated[
    Text, _option("--images-model", "NAME", "Its model. Key: FORGE_IMAGES_KEY.")
]
ImagesSize = Annotated[Text, _option("--images-size", "WxH", "The size to ask it for.")]
Example = Annotated[
    bool, typer.Option("--example-renderer", help="Render with the demo's cartoon.")
]


def chosen_renderer(
    command: Text,
    comfyui: tuple[Text, Path | None, list[str] | None, Text],
    images: tuple[Text, Text, Text],
    example: bool,
) -> Renderer | None:
    url, workflow, binds, node = comfyui
    # flag -> whether any of its options was given, and how to make it
    renderers: dict[str, tuple[bool, Callable[[], Renderer]]] = {
        "--renderer-cmd": (
            command is not None,
            lambda: CommandRenderer(command or "", binds or ()),
        ),
        "--comfyui": (
            any((url, workflow, node, binds and command is None and not any(images))),
            lambda: _comfyui(*comfyui),
        ),
        "--images-url": (any(images), lambda: _images(*images, binds or [])),
        "--example-renderer": (example, ExampleRenderer),
    }
    chosen = {flag: make for flag, (given, make) in renderers.items() if given}
    if len(chosen) > 1:
        raise BadInput(f"Choose one renderer: there are options for {' and '.join(chosen)}.")
    return next((make() for make in chosen.values()), None)


def _comfyui(url: Text, workflow: Path | None, binds: list[str] | None, node: Text) -> Renderer:
    if not (url and workflow):
        raise BadInput("ComfyUI needs both --comfyui URL and --workflow FILE.")
    return ComfyUIRenderer(url, workflow, binds or (), node)


def _images(url: Text, model: Text, size: Text, binds: list[str]) -> Renderer:
    if not (url and model):
        raise BadInput("An images endpoint needs both --images-url URL and --images-model NAME.")
    return ImagesRenderer(url, model, size=size, binds=binds)
