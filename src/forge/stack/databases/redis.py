"""Redis."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import quote

from forge.errors import CannotJudge
from forge.stack.databases.database import (
    MOST_ROWS,
    SERVER,
    SLOW_QUERIES,
    Contents,
    Sample,
    variable_of,
)
from forge.usecase.schema import Service

if TYPE_CHECKING:
    import redis

# Each write goes to its file at once, so a copy of the files holds them all.
START = (
    'exec redis-server --port "$PORT" --bind 127.0.0.1 --dir "$DATA_DIR" --appendonly yes '
    '--appendfsync no --save "" --requirepass "$REDISCLI_AUTH"'
)
# The exporter's name for each, and INFO's.
METRICS = {
    "connected_clients": "connected_clients",
    "blocked_clients": "blocked_clients",
    "memory_used_bytes": "used_memory",
    "memory_max_bytes": "maxmemory",
    "commands_processed_total": "total_commands_processed",
    "connections_received_total": "total_connections_received",
    "rejected_connections_total": "rejected_connections",
    "keyspace_hits_total": "keyspace_hits",
    "keyspace_misses_total": "keyspace_misses",
    "expired_keys_total": "expired_keys",
    "evicted_keys_total": "evicted_keys",
    "uptime_in_seconds": "uptime_in_seconds",
}
# By a key's type: the command that reads it, and what follows the key. A module's type is dumped.
READERS = {
    b"string": ("GET",),
    b"list": ("LRANGE", 0, -1),
    b"set": ("SMEMBERS",),
    b"zset": ("ZRANGE", 0, -1, "WITHSCORES"),
    b"hash": ("HGETALL",),
    b"stream": ("XRANGE", "-", "+"),
}
AGEING = """for _, key in ipairs(redis.call("KEYS", "*")) do
    local left = redis.call("PTTL", key)
    if left >= 0 then redis.call("PEXPIRE", key, left - ARGV[1]) end
end"""
CLIENT, LATELY_SECONDS = "redis_exporter", 3
ID = re.compile(r"[^:/|]*[\d@][^:/|]*")


class Redis:
    PACKAGES: ClassVar[Mapping[str, str]] = {"redis-server": "redis-server"}
    SEED: ClassVar[Sequence[str]] = ("sh", "-c", 'exec redis-cli -p "$PORT" --pipe')
    UP: ClassVar[str] = "redis_up"

    def __init__(self, url: str) -> None:
        self._url = url
        self._clients: dict[str, redis.Redis] = {}

    @staticmethod
    def as_process(declared: Service) -> Service:
        settings = {variable_of(name): value for name, value in declared.settings.items()}
        options = "".join(f' --{it} "${variable_of(it)}"' for it in declared.settings)
        env = settings | declared.env | {"PORT": "{port}", "DATA_DIR": "{data}"}
        own = {"command": ["sh", "-c", START + options], "ready": "tcp", "env": env}
        return declared.model_copy(update=own)

    @staticmethod
    def in_container(declared: Service, environment: Mapping[str, str]) -> Service:
        return declared.model_copy(
            update={"ready": "tcp", "env": declared.env | {"PORT": "{port}"}}
        )

    @staticmethod
    def url(env: Mapping[str, str]) -> tuple[str, str]:
        password = quote(env.get("REDISCLI_AUTH", ""), safe="")
        return f"redis://:{password}@" if password else "redis://", ""

    def read(self) -> dict[str, Contents]:
        """Keys that differ only in ids make a table, with a row for each member of each."""
        tables = defaultdict[str, list[tuple[str, str]]](list)
        groups = defaultdict[str, list[str]](list)
        for name in self._info("keyspace"):
            with self._connected(name) as client:
                keys = sorted(set(client.scan_iter(count=1000)))[: MOST_ROWS + 1]
                asking: Any = client.pipeline(transaction=False)
                for key in keys:
                    asking.type(key).ttl(key)
                kinds, lives = (answers := asking.execute())[::2], answers[1::2]
                for key, kind in zip(keys, kinds, strict=True):
                    command, *rest = READERS.get(kind, ("DUMP",))
                    asking.execute_command(command, key, *rest)
                values = asking.execute()
                for key in (it for it, kind in zip(keys, kinds, strict=True) if kind == b"stream"):
                    own: Any = client.xinfo_groups(key)
                    named = (f"the consumer group {_text(it['name'])}" for it in own)
                    groups[f"{name} {ID.sub('*', _text(key))}"] += named
            for key, value, life in zip(map(_text, keys), values, lives, strict=True):
                table = f"{name} {ID.sub('*', key)}" + ", expiring" * (life >= 0)
                members = value.items() if isinstance(value, dict) else value
                members = [value] if isinstance(value, bytes) else members or ()
                tables[table] += ((key, _text(it)) for it in members)
        found = {
            name: Contents.of(("key", "value"), (), groups[name], it) for name, it in tables.items()
        }
        durable = ["appendonly is on"] * self._info("persistence")["aof_enabled"]
        return found | {SERVER: Contents.of((), (), durable, ())}

    def age(self, seconds: int) -> None:
        """Every key that expires does so this much sooner."""
        for name in self._info("keyspace"):
            with self._connected(name) as client:
                client.eval(AGEING, 0, str(1000 * seconds))

    def metrics(self) -> list[Sample]:
        info = self._info("default")
        found: list[Sample] = [(f"redis_{name}", {}, info[it]) for name, it in METRICS.items()]
        keys = {
            name: it["keys"] for name, it in info.items() if name[:2] == "db" and name[2:].isdigit()
        }
        found += (("redis_db_keys", {"db": name}, it) for name, it in keys.items())
        return found + [(SLOW_QUERIES, {"query": name}, it) for name, it in self._slow().items()]

    def _slow(self) -> dict[str, float]:
        """The longest time of each command that it has lately logged as slow."""
        with self._connected("db0") as client:
            asking: Any = client
            logged = asking.execute_command("SLOWLOG", "GET")
        return {
            _text(words[0]).upper(): micros / 1e6
            for _, t, micros, words, *by in sorted(logged, key=lambda it: it[2])
            if time.time() - t < LATELY_SECONDS and CLIENT.encode() not in by
        }

    def _info(self, section: str) -> Any:
        with self._connected("db0") as client:
            return client.info(section)

    @contextmanager
    def _connected(self, name: str) -> Iterator["redis.Redis"]:
        import redis

        try:
            if name not in self._clients:
                url = f"{self._url}/{name[2:]}"
                self._clients[name] = redis.from_url(
                    url, socket_timeout=5, retry=None, protocol=2, client_name=CLIENT
                )
            yield self._clients[name]
        except redis.RedisError as error:
            raise CannotJudge(f"Redis does not answer: {error}") from None


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else repr(value)
