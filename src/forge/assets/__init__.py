"""Audit generated pictures against their lore, and mend those that fail."""

from forge.assets.attempts import ShotAttempt, ShotResult, Status
from forge.assets.audit.auditor import ContinuityAuditor
from forge.assets.audit.findings import Audit, Category
from forge.assets.batch import run_batch
from forge.assets.budget import Budget, OverBudget
from forge.assets.lore.files import load_lore
from forge.assets.mending.loop import RemediationLoop
from forge.assets.renderers.base import Renderer, RenderFailed, RenderJob
from forge.assets.renderers.comfyui import ComfyUIRenderer
from forge.assets.renderers.command import CommandRenderer
from forge.assets.renderers.endpoint import ImagesRenderer
from forge.assets.renderers.example import ExampleRenderer
from forge.assets.shots import Shot, load_shots

__all__ = [
    "Audit",
    "Budget",
    "Category",
    "ComfyUIRenderer",
    "CommandRenderer",
    "ContinuityAuditor",
    "ExampleRenderer",
    "ImagesRenderer",
    "OverBudget",
    "RemediationLoop",
    "RenderFailed",
    "RenderJob",
    "Renderer",
    "Shot",
    "ShotAttempt",
    "ShotResult",
    "Status",
    "load_lore",
    "load_shots",
    "run_batch",
]
