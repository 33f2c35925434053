"""The formats and limits that `forge lessons COMMAND --help` prints below its options."""

SHOW = """\
\b
Every entry has these fields. What was not given is `tbd`, and times are UTC.
  doctrine       The rule that applies.
  eval_check     The check that would notice a repeat.
  incident_id    Kebab-case. Letter case is ignored.
  seen_count, first_seen, last_seen
                 Kept by `log`.
  blast_radius   low, medium or high (CATEGORY).
  guard          path, path:LINE, doctrine:Section-X or none. The doctrine is
                 FORGE-DOCTRINE.md, or else AGENTS.md.
  guard_status   shipped, proposed, not-needed, or past its target, overdue.

\b
Forge adds these when it needs them:
  first_occurrence  The --occurrence key of the first occurrence.
  aliases           The ids that were merged into this one.
  may_repeat        The lessons that it likely repeats.
  guard_target      --target-date. Without it, Forge reads a date such as
                    "by 2026-05-10" in the prevention.
  guard_shipped, guard_waived
                    When the status became shipped or not-needed.
  guard_failed      When the failure came back in spite of that.
  guard_proved      What `prove` ran, and on which cases.

Below the fields come the sections Root cause, Fix, Recurrence prevention and Recurrence. The last
has a bullet for each later occurrence. In JSON, a free-form lesson has `free_text`.

An entry starts at a heading such as `## 2026-04-27T14:05 [ID] Title`. It ends at the next # or ##
heading, or at a horizontal rule after its Recurrence. You may add notes to it: `update` replaces
only a section's first paragraph.
"""

CHECK = """\
\b
Built-in checks:
  lessons-md-schema-conformance  Missing, tbd or illegal fields, and duplicates.
  lessons-orphan-recurrence      A lesson that is due a guard and was first seen
                                 over 7 days ago.
  lessons-guard-links            A shipped guard that is absent or does not cite
                                 its lesson; a cited id that the ledger lacks.

Without an eval.json, all three are warnings. With one, only those that it lists run. The first
brings lessons-md-wording with it, and the second lessons-likely-repeat. Those are always warnings.

\b
eval.json, of at most 4 MB:
  {"version": 1, "checks": [
    {"id": "lessons-orphan-recurrence", "severity": "warning"},
    {"id": "no-fork-race", "severity": "error", "command": "pytest -k fork"}]}

A `command` is a string for the shell, or a list of arguments. It runs at the repository's root,
with FORGE_LESSONS_FILE set and without Forge's own secrets. It fails if it exits non-zero or
outlasts `timeout_seconds` (300). A `description` is shown with a failure.

A file cites a lesson with the comment `lesson: ID` on a line of its own. Markdown, files that git
ignores, and folders with a ledger of their own are not searched for those.

--tighten edits eval.json after 7 clean days, counted from the first clean check in this checkout.
"""

NAG = """\
It sends one message on Sunday, local time, or on the next run after a missed Sunday. The first one
waits for a Sunday. If nothing is due, it sends nothing.

The message goes to standard output, and to each Apprise URL in FORGE_NOTIFY_URL, or in `urls` under
[notify] in forge.toml. If a URL fails, it exits 3, and the next run sends to all of them again.
"""

PROVE = """\
The command runs in a scratch clone of each revision, with today's guard copied in. For a hook, it
runs in a copy of today's files, and gets each input on standard input, as {input} and as
$FORGE_INPUT. It does not get Forge's own secrets. It exits 1 if the guard is not proved.

\b
$FORGE_PROJECT is your working tree, for tools that git ignores. An editable
install imports that tree whatever the revision, so put the clone first:
  --cmd 'PYTHONPATH="$PWD/src" "$FORGE_PROJECT"/.venv/bin/pytest -k fork'

A test that never loaded is no proof, unless the lesson's title or cause names that error, such as
ImportError. Nor is a command that fails in the same way when the guard's file is empty.
"""

INIT = """\
\b
--hooks writes to:
  claude-code  .claude/settings.json, and @AGENTS.md in CLAUDE.md
  codex        .codex/hooks.json
  gemini       .gemini/settings.json, and the rule in GEMINI.md

Codex passes no exit code, so there a failure is output that ends in words such as "error". Gemini
also gets a file's lessons when it reads the file.

--full adds eval.json, clause 10.4 of FORGE-DOCTRINE.md, and memory/lessons-ledger.md. A file that
init adds to may have 4 MB.
"""
