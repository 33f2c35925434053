"""Which settings a responder may change, and how they are shown to it."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from forge.errors import BadInput
from forge.masking import MARK, ORDINARY, SECRET_NAME, Masker

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# These say what code a program loads or runs, so a change would be a deploy with no CI.
LOAD_CODE = """
    PATH *PYTHON* PIP_* UV_* VIRTUAL_ENV CONDA_* COVERAGE_* LD_* DYLD_* GLIBC_TUNABLES GCONV_PATH
    LOCPATH MALLOC_CONF OPENSSL_CONF OPENSSL_ENGINES OPENSSL_MODULES HOME XDG_* SHELL ENV BASH*
    SHELLOPTS PS4 IFS CDPATH ZDOTDIR GIT_* PAGER EDITOR BROWSER NODE_OPTIONS NODE_PATH NODE_REPL_*
    NPM_CONFIG_* YARN_* TS_NODE_* BUN_* DENO_* RUBY* GEM_* BUNDLE_* PERL* LUA_* PHP_INI_* PHPRC
    *JAVA_OPT* JAVA_TOOL_OPTIONS JAVA_HOME *CLASSPATH JVM_OPTS CATALINA_OPTS LOADER_*
    DOTNET_STARTUP_HOOKS DOTNET_ADDITIONAL_DEPS CORECLR_* ERL_*FLAGS ERL_LIBS ELIXIR_ERL_OPTIONS
    GUNICORN_CMD_ARGS UWSGI_* UVICORN_APP* UVICORN_FACTORY FLASK_APP *_MODULE *_MODULES *_PLUGINS
    *_PRELOAD CELERY_APP CELERY_LOADER INVOCATION_ID COMMAND_ENV
""".split()  # noqa: SIM905
PASSWORD_IN_TEXT = re.compile(r"(?i)://[^/:@\s]*+:([^@\s]{1,1024}+)@|\bpassword=([^\s&;]+)")
PLAINLY_NO_SECRET = re.compile(r"(?i)[\d.]{,7}|true|false|yes|no|on|off")


def require_settable(name: str, allowed: Sequence[str] = ("*",)) -> None:
    if not NAME.fullmatch(name):
        raise BadInput(f'"{name}" is no name of a setting. Use letters, digits and underscores.')
    if any(fnmatchcase(name.upper(), it) for it in LOAD_CODE):
        raise BadInput(f"{name} decides what code is loaded, and code goes through CI.")
    if not any(fnmatchcase(name, it) for it in allowed):
        raise BadInput(
            f"{name} may not be changed here. These may: {', '.join(allowed) or 'none'}."
        )


def assignment(word: str) -> tuple[str, str]:
    name, equals, value = word.partition("=")
    if not equals:
        raise BadInput(f'"{word}" gives no value. Write NAME=VALUE.')
    return name, value


def secrets_in(settings: Mapping[str, str]) -> Masker:
    """Those that a name gives away, and the passwords in connection strings."""
    passwords = ("".join(it) for text in settings.values() for it in PASSWORD_IN_TEXT.findall(text))
    return Masker.guessed(settings) | Masker.of(
        *(it for it in passwords if not ORDINARY.fullmatch(it))
    )


def shown(name: str, value: str) -> str:
    """Even a secret that is too ordinary a word to be masked everywhere."""
    if SECRET_NAME.search(name) and not PLAINLY_NO_SECRET.fullmatch(value):
        return f"{name}={MARK}"
    masked = PASSWORD_IN_TEXT.sub(lambda it: MARK.join(it[0].rsplit(it[1] or it[2], 1)), value)
    return f"{name}={masked}"
