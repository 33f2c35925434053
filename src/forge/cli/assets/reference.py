"""The formats and limits that `forge assets COMMAND --help` prints below its options."""

AUDIT = """\
It reads PNG, JPEG, WebP, GIF, TIFF, BMP, AVIF and PPM. With Forge's `video` extra, it also reads
MP4, MOV, WebM, MKV and AVI. A file may have 256 MB, 64 megapixels a frame, 2,000 frames and
5 gigapixels in all.

A vision model gets up to 40 questions a frame, and no picture that failed the pixel checks. Of a
clip it sees at most 16 frames: up to 12 evenly spaced, and then those that differ most from them.
Each character is taken to be whichever of up to four people fits best. If only their clothes tell
two apart, say in the prompt who is "on the left". An answer may have 20,000 characters.

\b
Keys of --json:
  is_consistent       The verdict.
  mismatch_report     Every fault, in words.
  error_category      Of the first fault: Photometric, Temporal, Semantic,
                      Anatomical or null.
  remediation_prompt  The fix that a skill knows, or null.
  confidence_score    A fixed weight for the kind of evidence, lowered by what
                      went unchecked. It is not a probability.

\b
Words in the prompt, the shot or the lore that make a look no fault:
  darkness            dark, night, low-key, noir, candlelit
  brightness          high-key, white background, snow
  clipping            high contrast, silhouette, stylised
  low contrast        fog, haze, pastel, stylised
  a colour cast       tinted, sepia, neon, golden hour, red light
  blur                soft focus, motion blur, fog
  flicker             flicker, strobe, lightning
  drift               fade, time-lapse
"""

LORE = """\
Under a heading such as `## Character: Mara`, `## Location: The Crypt` or `## Style`, write lines
such as `Eyes: green`, or a table of traits. A table with a row for each character works too.
`Aliases` gives other names, `Never` forbids a thing, and `Arms: 4` numbers a limb. `Reference`
names pictures of that character alone, relative to the lore's folder.

\b
In JSON:
  {"characters": [{"name": "Mara", "eyes": "green"}],
   "locations": {"The Crypt": {"lighting": "dark"}}}

\b
A fact or a reference may have a condition, which a shot's columns meet:
  (from episode 4)  A column `episode`, or `when` = `episode 5`. Also after,
                    before, until (inclusive), `episodes 4-6`, and
                    `from season 2 episode 4`.
  (after the fire)  `scene` or `when` = a scene of the numbered list under
                    `## Timeline`.
  (in flashbacks)   `when` = `flashback`. Any other words work in this way.

The latest change wins. If a shot does not say where it is in the story, its prompt may have either
fact, and its picture is held to neither.

\b
NAME.facts.yaml lists `entities`, each with `name`, `aliases` and `facts`.
The keys of a fact are:
  thing    One noun. `look` is for lighting and mood.
  colour, length, texture, side, count
           What is compared. A side is the character's own.
  wording  A phrase for a prompt.
  never    The thing must not appear.
  outfit   It is the main garment, so another contradicts it.
  aliases  Other words for the thing.
  when     It holds only then, in place of the usual fact.
  quote    The sentence that says so. A fact is dropped if its quote is not in
           the lore. One with no quote always holds.

Once you edit that file, new facts go into NAME.facts+forge.yaml. Commit both. What the model read
in prompts is kept in $FORGE_HOME/.forge/readings.

Lore may have 2 MB, 50,000 characters a paragraph, and 1,000 facts for one character or place. A
facts file may have 4 MB.
"""

RUN = """\
The --max-* and --budget-* options, --min-confidence, --render-timeout and --identity are also keys
under [assets] in forge.toml: max_iterations, max_seconds, max_model_calls, budget_renders,
budget_calls, min_confidence, render_timeout and identity.

\b
Fields of a shot, in UTF-8:
  shot_id      Required and unique. It names the shot's files.
  prompt       Required. It may be called `description`.
  image        A still, clip or folder of frames that is already rendered,
               relative to the list. It is audited first.
  characters   Who is in it, besides those whom the prompt names.
  overrides    Changes from the lore: {"Mara": {"outfit": "purple gown"}},
               or in a cell, Mara.outfit=purple gown; lighting=night
  seed         For the first render. By default it comes from the id.
  location     A place in the lore.
  when, scene, episode
               Where it is in the story: see `forge assets lore --help`.
  negative     What it must not show. The lore's "Never" is added.
  any other    Goes to the renderer, and into the results, as `columns`.

\b
What --bind takes, as often as needed:
  --renderer-cmd  COLUMN, so that a change in it starts the shot over.
  --comfyui       prompt=6.text, seed=3.seed or COLUMN=NODE.INPUT.
                  reference=10.image uploads the first character's reference,
                  and reference_2 the next. Bind the prompt if a second
                  sampler has a text that must stay.
  --images-url    COLUMN=FIELD, such as negative=negative_prompt.
                  `reference` sends references to /images/edits.

\b
Files in --out:
  final/              The pictures that passed or were accepted.
  contact-sheet.html  Every attempt, with the words that changed.
  results.json        The result of every shot, with absolute paths.
  shots/              Every picture, and each shot's progress.
  .written/           The digests of the files that Forge wrote. A batch
                      without it keeps its old results as NAME+earlier.

\b
Keys of a result, in results.json and --json:
  shot_id, columns    From the list.
  status              passed, remediated or needs_human_review.
  ending              resolved, out_of_iterations, out_of_time,
                      out_of_candidates or cannot_judge.
  attempts            Each has tier, prompt, seed, image and audit. Where
                      audit is null, error says why.
  final, best_attempt The winner's file, and the index of the best attempt.
  left_alone          Other files with the winner's name.
  unchecked, unchecked_facts, prompt_only
                      What was not checked on the picture.
  doubt               Why a person must look, though no fault was found.
  likeness, references
                      How like each character it is, and to which pictures.
  model_calls, learned
                      The calls at tier 2, and the skills that came of them.
  review_id, decision, accepted_attempt, note, flags, retried
                      Its review entry, and what a person decided.
  earlier             The rounds before it started over, each with attempts,
                      why, decision and note.

\b
Limits:
  a list of shots     64 MB and 100,000 shots
  one shot            1,000,000 characters, nested 20 deep
  a prompt            20,000 characters, naming 200 body parts and garments
  a workflow          32 MB, 5,000 nodes, and 100,000 links to trace
  ComfyUI             64 MB a reply; 90 s to come back after a restart
  --renderer-cmd      256 MB of printed output
  JSON and YAML       nested 100 deep
"""
