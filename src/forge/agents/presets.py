"""Agents that Forge knows how to start. Their flags skip approvals, so they need the sandbox."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from forge.agents.access import Access, AgentLimits, find_program
from forge.agents.external import External
from forge.errors import BadInput
from forge.usecase.messages import require_known


@dataclass(frozen=True)
class Preset:
    program: str
    # Shell words. The brief is on standard input, and in the file $BRIEF_PATH.
    arguments: str
    # key's variable -> the host that it is for. Both are let in where the variable is set.
    providers: Mapping[str, str]
    outage_signs: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    needs_model: bool = False


ANTHROPIC = {"ANTHROPIC_API_KEY": "api.anthropic.com"}
OPENAI = {"OPENAI_API_KEY": "api.openai.com"}
GEMINI = {"GEMINI_API_KEY": "generativelanguage.googleapis.com"}
PRESETS = {
    "mini-swe-agent": Preset(
        "mini-swe-agent",
        '--task="$(cat "$BRIEF_PATH")" --output="$TRANSCRIPT_PATH" --yolo --exit-immediately',
        ANTHROPIC | OPENAI | GEMINI,
        ("AuthenticationError", "APIConnectionError", "RateLimitError", "InternalServerError"),
        {
            "MSWEA_CONFIGURED": "true",
            "MSWEA_COST_TRACKING": "ignore_errors",
            "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "3",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        },
        needs_model=True,
    ),
    "claude-code": Preset(
        "claude",
        "--print --verbose --output-format=stream-json --dangerously-skip-permissions",
        ANTHROPIC,
        ("Invalid API key", "API Error", "Credit balance is too low"),
        {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
    ),
    "codex": Preset(
        "codex",
        "exec --json --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox",
        {"CODEX_API_KEY": "api.openai.com"},
        ("401 Unauthorized", "exceeded retry limit", "stream disconnected"),
    ),
    "gemini": Preset(
        "gemini",
        '--yolo --prompt="Handle the incident described above."',
        GEMINI,
        ("API key not valid", "RESOURCE_EXHAUSTED", "API Error"),
        # Without it, Gemini CLI ignores --yolo.
        {"GEMINI_CLI_TRUST_WORKSPACE": "true"},
    ),
}


def from_preset(name: str, access: Access, limits: AgentLimits, model: str | None) -> External:
    require_known("--agent", "agent", name, PRESETS)
    preset = PRESETS[name]
    if preset.needs_model and not model:
        raise BadInput(f"--agent {name} needs --model, as in --model openai/<name>.")
    program, needed = find_program(preset.program)
    # A key leaves the user's environment only when they name it, and its host comes with it.
    keys = [variable for variable in preset.providers if variable in access.env]
    if not keys and not access.hosts:
        choices = [it for it in preset.providers if it in os.environ] or list(preset.providers)
        raise BadInput(
            f"--agent {name} can reach no model. Add --pass-env {choices[0]}, or name another "
            "server with --allow-host."
        )
    access = replace(
        access,
        mounts=(*access.mounts, *needed),
        env={**preset.env, **access.env},
        hosts=access.hosts or tuple((preset.providers[key], 443) for key in keys),
    )
    script = f"exec {shlex.quote(program)} {preset.arguments}" + ' --model="$MODEL"' * bool(model)
    return External(name, ("sh", "-c", script), access, limits, model, preset.outage_signs)
