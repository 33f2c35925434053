"""What a child process may inherit. The secrets that were given to Forge stay with Forge."""

import os

KEY_VARIABLES = (
    "FORGE_MODEL_KEY",
    "FORGE_VISION_MODEL_KEY",
    "FORGE_IMAGES_KEY",
    "MOONSHOT_API_KEY",
)
OWN_SECRETS = (*KEY_VARIABLES, "FORGE_WATCH_TOKEN", "FORGE_NOTIFY_URL")


def inherited() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in OWN_SECRETS}
