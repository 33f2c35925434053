"""Ending a run, however it ends: the record, the clean-up, and what a killed command left."""

import os
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from forge import home
from forge.drill.stacks.state import StackState
from forge.errors import CannotJudge, ForgeError
from forge.incident import work
from forge.incident.progress import Progress
from forge.incident.record import Record
from forge.masking import Masker
from forge.stack import processes
from forge.stack.claims import Busy, claim, is_claimed
from forge.stack.git.repository import Repository
from forge.stack.layout import Layout
from forge.stack.runtimes.runtime import WillNotStart
from forge.stack.supervisor import client
from forge.stack.supervisor.client import SupervisorGone
from forge.store import write_json
from forge.timeline.events import CutShort

SLOT = "+"
Cut = tuple[Literal["aborted", "error"], str]
KILLED: Cut = ("error", "The command that was working on this run ended before it could record it.")
ORPHANED: Cut = ("error", "The stack's supervisor died during this run.")
TAKEN_DOWN: Cut = ("aborted", "The stack was taken down before a responder took the incident.")


def write_record(
    layout: Layout, cut: Cut | None, progress: Progress, known: Masker | None = None
) -> Record | None:
    """Stop the load and the recording, and sum up the open run, if there is one."""
    state = StackState.read(layout)
    if not (run := state.run):
        return None
    processes.stop_all(layout.run / "processes")
    masker = known or Masker()
    if supervisor := client.reach(layout):
        with suppress(ForgeError):
            masker |= supervisor.stop_recording()
    elif not known:
        # The run's secrets went with it. This command may well have been given the same ones.
        masker = Masker.of_variables(os.environ)
    if layout.work_area.exists() and state.fault:
        repository = Repository(layout.repository)
        work.keep_unsubmitted(run, layout.work_area, repository, state.fault, masker)
    work.put_away(run, layout.work_area, masker, progress)
    record = None
    if run.record_path.exists():
        record = run.record()
    elif run.begun:
        unwritten = []
        if cut:
            event = CutShort(verdict=cut[0], reason=masker(cut[1]))
            try:
                run.timeline.append(event)
            except CannotJudge:
                unwritten = [event]
        record = run.write_record(*unwritten)
        try:
            if layout.logs.exists():
                shutil.copytree(layout.logs, run.folder / "logs", dirs_exist_ok=True)
            run.mask_logs(masker)
            if state.records:
                write_json(home.home() / state.records / f"{run.id}.json", record.document())
        except (OSError, CannotJudge) as error:
            progress.warn(f"The record is written, but not its copy or the logs: {error}")
    # Until the clean-up has put the faulty revision back, the stack still counts as mid-command.
    replace(state, phase="running", run_folder=None, records=None).write(layout)
    return record


def clean_up(layout: Layout) -> None:
    """Discard the fix and its data, leaving the faulty revision with no load."""
    state = StackState.read(layout)
    if not (supervisor := client.reach(layout)) or client.is_other_version(layout):
        return discard(layout)
    try:
        # A fault may well be that the service does not start.
        with suppress(WillNotStart):
            supervisor.roll_back()
        faulty = supervisor.status().faulty
    except SupervisorGone:
        return discard(layout)
    (StackState("regressed", state.scenario) if faulty else StackState()).write(layout)
    return None


def recover(layout: Layout, progress: Progress) -> None:
    """Finish what a killed command or a dead supervisor left. The caller holds the claim."""
    state = StackState.read(layout)
    orphaned = not client.reach(layout) and (layout.live.exists() or layout.drill.exists())
    if not (orphaned or state.in_a_command):
        return
    if orphaned:
        client.halt(layout)
    cut = KILLED if state.in_a_command else ORPHANED
    _announce(write_record(layout, cut, progress), progress)
    clean_up(layout)
    if orphaned:
        progress.warn("The stack had lost its supervisor; what was left of it has been stopped.")


def was_killed(layout: Layout) -> bool:
    """Whether the stack's last command died in the middle of its work."""
    if not StackState.read(layout).in_a_command or is_claimed(layout.claim):
        return False
    # It may have finished just now.
    return StackState.read(layout).in_a_command


def left_by_killed_commands() -> set[Path]:
    """The folders of the runs that have ended, and get their record from the next command."""
    found = set()
    for layout in map(Layout, (home.state() / "stacks").glob("*")):
        with suppress(ForgeError, OSError):
            if was_killed(layout) and (run := StackState.read(layout).run):
                found.add(run.folder)
    return found


def halt(layout: Layout) -> None:
    """Stop every process of a stack. A command that holds it then writes its record and ends."""
    client.halt(layout)
    processes.stop_all(layout.run / "processes")


def down_leftovers(layout: Layout, progress: Progress) -> int:
    """Stop the further stacks of a campaign, certification or program that was killed.

    Returns how many are up for one that still runs.
    """
    in_use = 0
    for further in map(Layout, layout.folder.parent.glob("*")):
        if further.folder.name.startswith(f"{layout.folder.name}{SLOT}"):
            try:
                with claim(further.claim, "busy", 0):
                    down(further, progress, claimed=True)
            except Busy:
                in_use += bool(client.reach(further))
    return in_use


def discard(layout: Layout) -> None:
    processes.stop_all(layout.run / "processes")
    client.discard(layout)
    layout.drill.unlink(missing_ok=True)


def down(layout: Layout, progress: Progress, claimed: bool = False) -> None:
    if not claimed:
        try:
            with claim(layout.claim, "The stack is busy"):
                return down(layout, progress, claimed=True)
        except Busy:
            halt(layout)
        with claim(layout.claim, "The stack is stopped, but a command still holds it", 30):
            return down(layout, progress, claimed=True)
    state = StackState.read(layout)
    cut = KILLED if state.in_a_command else TAKEN_DOWN if client.reach(layout) else ORPHANED
    if client.is_other_version(layout):
        # It cannot be asked to stop recording.
        halt(layout)
    try:
        record = write_record(layout, cut, progress)
    except (CannotJudge, OSError):
        # Removing the stack may free the disk. If not, the state stays for the next command.
        halt(layout)
        client.discard(layout)
        record = write_record(layout, cut, progress)
    _announce(record, progress)
    discard(layout)
    if any(layout.docker.glob("*.json")):
        progress.warn("Docker does not answer. Run `down` again when it does, to remove the rest.")
    return None


def _announce(record: Record | None, progress: Progress) -> None:
    if record:
        progress.warn(f"Run {record.run_id} ended as {record.verdict}. {record.reason}")
