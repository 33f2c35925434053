"""Every kind of fault, in the order in which they go in. A new kind is one more line."""

from forge.faults import after_start, bundle, commands, commits, links, settings, stalls
from forge.faults.fault import Fault

KINDS: tuple[type[Fault], ...] = (
    bundle.Bundle,
    commits.Commits,
    settings.Settings,
    commands.RunCommands,
    after_start.AfterStart,
    links.SpoiledLinks,
    stalls.Stalls,
)
