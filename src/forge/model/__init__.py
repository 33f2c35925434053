"""The one client for language and vision models, on any OpenAI-compatible server."""

from forge.model.client import ModelClient
from forge.model.failures import BadAnswer, KeyRefused, ModelOutage, mask
from forge.model.messages import Message, Reply, Tool, ToolCall, Usage
from forge.model.settings import ModelSettings, language_model, vision_model
from forge.model.trial import Trial, try_models

__all__ = [
    "BadAnswer",
    "KeyRefused",
    "Message",
    "ModelClient",
    "ModelOutage",
    "ModelSettings",
    "Reply",
    "Tool",
    "ToolCall",
    "Trial",
    "Usage",
    "language_model",
    "mask",
    "try_models",
    "vision_model",
]
