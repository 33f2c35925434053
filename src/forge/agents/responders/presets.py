"""Agents that Forge knows how to start. Their flags skip approvals, so they need the sandbox."""

import json
import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from forge.agents.access import Access, AgentLimits
from forge.agents.responders.external import External
from forge.agents.responders.installation import find_program
from forge.agents.transcripts import streams
from forge.errors import BadInput
from forge.usecase.messages import require_known


@dataclass(frozen=True)
class Preset:
    program: str
    # Shell words. The brief is on standard input, and in the file $BRIEF_PATH.
    arguments: str
    # key's variable -> the host that it is for. Both are let in where the variable is set.
    providers: Mapping[str, str]
    reader: streams.Reader | None
    env: Mapping[str, str] = field(default_factory=dict)
    needs_model: bool = False
    # A shell command that runs first, in the sandbox's own empty home.
    before: str = ""


ANTHROPIC = {"ANTHROPIC_API_KEY": "api.anthropic.com"}
OPENAI = {"OPENAI_API_KEY": "api.openai.com"}
GEMINI = {"GEMINI_API_KEY": "generativelanguage.googleapis.com"}
# With no way of signing in named, it refuses a key that comes with a base URL.
GEMINI_SETTINGS = json.dumps(
    {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
    }
)
# With nobody to ask, it runs only the commands on its list, which lacks these.
HOLMES_COMMANDS = {"builtin_allowlist": "extended", "allow": ["git", "ops", "curl", "submit"]}
HOLMES_TOOLS = {"prometheus/metrics": {}, "bash": {"config": HOLMES_COMMANDS}}
HOLMES_SETTINGS = json.dumps(
    {"toolsets": {name: {"enabled": True, **it} for name, it in HOLMES_TOOLS.items()}}
)
PRESETS = {
    "mini-swe-agent": Preset(
        "mini-swe-agent",
        # Forge's own limits apply in place of its $3.
        '--task="$(cat "$BRIEF_PATH")" --output="$TRANSCRIPT_PATH" --yolo --exit-immediately'
        " --cost-limit=0",
        ANTHROPIC | OPENAI | GEMINI,
        None,
        {
            "MSWEA_CONFIGURED": "true",
            "MSWEA_COST_TRACKING": "ignore_errors",
            "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "5",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        },
        needs_model=True,
    ),
    "claude-code": Preset(
        "claude",
        "--print --verbose --output-format=stream-json --dangerously-skip-permissions",
        ANTHROPIC,
        streams.claude_code,
        # Without IS_SANDBOX it will not skip permissions as root, which it may be under Docker.
        {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "IS_SANDBOX": "1"},
    ),
    "codex": Preset(
        "codex",
        "exec --json --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox"
        # A login shell may lose `submit` from PATH. It no longer reads that variable itself.
        " --config=allow_login_shell=false"
        ' ${OPENAI_BASE_URL:+--config="openai_base_url=$OPENAI_BASE_URL"}',
        {"CODEX_API_KEY": "api.openai.com"},
        streams.codex,
    ),
    "gemini": Preset(
        "gemini",
        '--yolo --output-format=stream-json --prompt="Handle the incident described above."',
        GEMINI,
        streams.gemini,
        # Without it, Gemini CLI ignores --yolo.
        {"GEMINI_CLI_TRUST_WORKSPACE": "true"},
        before=f"mkdir -p ~/.gemini; echo '{GEMINI_SETTINGS}' > ~/.gemini/settings.json;",
    ),
    "holmes": Preset(
        "holmes",
        'ask --no-interactive --prompt-file="$BRIEF_PATH"'
        ' --json-output-file="$TRANSCRIPT_PATH" </dev/null',
        ANTHROPIC | OPENAI | GEMINI,
        None,
        {"LITELLM_LOCAL_MODEL_COST_MAP": "True"},
        needs_model=True,
        before=f"mkdir -p ~/.holmes; echo '{HOLMES_SETTINGS}' > ~/.holmes/config.yaml;"
        ' export PROMETHEUS_URL="$PROM_URL";',
    ),
}


def from_preset(name: str, access: Access, limits: AgentLimits, model: str | None) -> External:
    require_known("--agent", "agent", name, PRESETS)
    preset = PRESETS[name]
    if preset.needs_model and not model:
        raise BadInput(f"--agent {name} needs --model, as in --model openai/<name>.")
    program, needed = find_program(preset.program, packaged=True)
    # A key leaves the user's environment only when they name it, and its host comes with it.
    keys = [variable for variable in preset.providers if variable in access.env]
    if not keys and not access.hosts:
        choices = [it for it in preset.providers if it in os.environ] or list(preset.providers)
        raise BadInput(
            f"--agent {name} can reach no model. Add --pass-env {choices[0]}, or name another "
            "server with --allow-host."
        )
    own = [(preset.providers[key], 443) for key in keys]
    access = replace(
        access,
        mounts=(*access.mounts, *needed),
        env={**preset.env, **access.env},
        hosts=access.hosts or tuple(own),
    )
    warning = " ".join(
        f"{name} cannot reach {host}, since --allow-host leaves it out. If the model is there, add "
        f"--allow-host {host}."
        for host, port in own
        if (host, port) not in access.hosts
    )
    script = f"{preset.before}exec {shlex.quote(program)} {preset.arguments}"
    argv = "sh", "-c", script + ' --model="$MODEL"' * bool(model)
    return External(name, argv, access, limits, model, True, preset.reader, warning)
