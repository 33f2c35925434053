// The server draws every page. This fetches one with the token, keeps parts of it fresh, and sends its actions.

const REFRESH_MS = 1000;
const GONE = "Out of date: open the address that forge dashboard printed";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const offered = () => new URLSearchParams(location.hash.slice(1)).get("token");
// Storage is kept apart by port. A cookie would go to every other server on this machine too.
const stored = () => localStorage.getItem("token") ?? "";
const ask = (path, options) => fetch(path, { ...options, headers: { "X-Forge-Token": stored() } });

// It blocks, so that the page is whole by the time the browser looks for its anchor or its scroll position.
function pageFor(token) {
  const request = new XMLHttpRequest();
  request.open("GET", location.href, false);
  request.setRequestHeader("X-Forge-Token", encodeURIComponent(token));
  request.send();
  if (request.status === 403) return null;
  localStorage.setItem("token", token);
  return new DOMParser().parseFromString(request.responseText, "text/html");
}

function enter() {
  const given = offered();
  if (given) history.replaceState(null, "", location.origin + location.pathname + location.search);
  // An old address must not lock out a browser that has the right token.
  const page = (given && pageFor(given)) || pageFor(stored());
  if (!page) return addEventListener("storage", () => location.reload());
  document.title = page.title;
  all("style").forEach((style) => style.remove());
  document.head.append(...all("style", page.head));
  document.body.replaceWith(page.body);
}

// A picture's own request could carry no token.
const pictures = new IntersectionObserver(
  (seen) => {
    for (const { target } of seen.filter((it) => it.isIntersecting)) {
      pictures.unobserve(target);
      ask(target.dataset.src)
        .then(async (reply) => (target.src = URL.createObjectURL(await reply.blob())))
        .catch(() => warn(GONE));
    }
  },
  { rootMargin: "100%" },
);

function warn(text) {
  const badge = document.getElementById("connection");
  if (badge.textContent !== text) badge.textContent = text;
  badge.hidden = !text;
}

async function keepFresh(region) {
  let shown = null;
  for (;;) {
    await new Promise((resume) => setTimeout(resume, REFRESH_MS));
    const selection = getSelection();
    if (document.hidden || (!selection.isCollapsed && region.contains(selection.anchorNode))) continue;
    try {
      const reply = await ask(region.dataset.fresh);
      if (!reply.ok) throw new Error(reply.statusText);
      const html = await reply.text();
      if (html !== shown) replace(region, (shown = html));
      if (region.classList.contains("stale")) warn("");
      region.classList.remove("stale");
    } catch {
      region.classList.add("stale");
      warn(GONE);
    }
  }
}

function replace(region, html) {
  const stops = () => all("a, [tabindex]", region);
  const focused = stops().indexOf(document.activeElement);
  const scrolled = all(".scroll", region).map((box) => box.scrollLeft);
  region.innerHTML = html;
  all(".scroll", region).forEach((box, at) => (box.scrollLeft = scrolled[at] ?? 0));
  stops()[focused]?.focus({ preventScroll: true });
}

function say(form, text, tone) {
  Object.assign(form.querySelector(".answer"), { textContent: text, hidden: !text, className: `answer notice text ${tone}` });
}

function offerFixes(form) {
  const { scenario, runner } = form.elements;
  for (const option of all("[data-scenario]", runner)) option.hidden = option.disabled = option.dataset.scenario !== scenario.value;
  if (runner.selectedOptions[0].disabled) runner.selectedIndex = 0;
}

// Whichever page started it, every page shows a use case's latest command.
async function followJobs() {
  const jobs = await (await ask("/jobs")).json();
  for (const form of all("form[data-to]:has(pre.output)")) {
    const job = jobs[form.dataset.to];
    if (job && job.id !== form.dataset.job) follow(form, job).catch(() => delete form.dataset.job);
  }
}

// The tone and the words with which a command ended, from what it printed.
function endingOf(text) {
  const verdict = text.match(/^(PASSED|FAILED|REJECTED|ERROR|ABORTED)  .*/m);
  if (verdict) return [{ PASSED: "good", FAILED: "bad", REJECTED: "bad" }[verdict[1]] ?? "warn", verdict[0]];
  const made = text.match(/^(\d+) of (\d+) scenarios are certified/m);
  const fewer = text.match(/^There are fewer because .*/m)?.[0] ?? "";
  if (made) return [made[1] === made[2] ? "good" : "warn", `${made[0]}. ${fewer}`];
  const kept = text.match(/^warning: (\d+) are made\./m);
  return kept ? ["warn", `Stopped with ${kept[1]} made. Generate goes on from there.`] : [];
}

function showMade(form, job, text) {
  const steps = [...text.matchAll(/^\[.*? s\] (\d+)\/(\d+) (\S+),/gm)];
  const [, value, max] = steps.at(-1) ?? ["", 0, Number(job.form.count) || 1];
  const tried = new Set(steps.map((it) => it[3])).size;
  Object.assign(form.querySelector("progress"), { max, value });
  form.querySelector(".made span").textContent = tried ? `${value} of ${max} made, ${tried} tried` : "Looking for faults to try";
}

async function listScenariosAnew(form) {
  const page = new DOMParser().parseFromString(await (await ask("/")).text(), "text/html");
  const fresh = all("form", page).find((it) => it.dataset.to === form.dataset.to);
  for (const list of [form.elements.scenario, form.elements.runner]) {
    const chosen = list.value;
    list.replaceChildren(...fresh.elements[list.name].options);
    if (chosen) list.value = chosen;
  }
  offerFixes(form);
}

async function follow(form, job) {
  form.dataset.job = job.id;
  const parts = ["pre.output", ".stop", ".ending", ".its-run", ".made", ".its-misses"];
  const [output, stop, ending, link, made, misses] = parts.map((it) => form.querySelector(it));
  const generates = job.form.action === "generate";
  if (job.running && job.form.scenario) {
    form.elements.scenario.value = job.form.scenario;
    offerFixes(form);
    if (job.form.runner) form.elements.runner.value = job.form.runner;
  }
  for (const name of generates ? ["count", "kind", "seed"] : []) form.elements[name].value = job.form[name] ?? "";
  const reply = await ask(`${form.dataset.to}/output`);
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  output.textContent = "";
  output.hidden = false;
  link.hidden = ending.hidden = misses.hidden = true;
  made.hidden = !generates;
  form.classList.add("running");
  try {
    for (let piece; !(piece = await reader.read()).done && form.dataset.job === job.id; ) {
      const atEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 30;
      output.append(piece.value);
      if (atEnd) output.scrollTop = output.scrollHeight;
      if (generates) showMade(form, job, output.textContent);
    }
  } finally {
    if (form.dataset.job === job.id) {
      if (document.activeElement === stop) output.focus();
      form.classList.remove("running");
      const [tone, words] = endingOf(output.textContent);
      if (tone) Object.assign(ending, { textContent: words, className: `ending notice ${tone}`, hidden: false });
      made.hidden = true;
      misses.hidden = !(generates && tone);
      if (!misses.hidden) listScenariosAnew(form).catch(() => warn(GONE));
      if (form.dataset.refused === "busy") say(form, "");
      const run = output.textContent.match(/^Run (\d{8}-\d{6}-\w+)/m);
      if (run) Object.assign(link, { href: `/runs/${run[1]}`, hidden: false });
    }
  }
}

async function act(event) {
  event.preventDefault();
  const form = event.target;
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  try {
    const reply = await ask(form.dataset.to, { method: "POST", body: new URLSearchParams(new FormData(form, event.submitter)) });
    form.dataset.refused = reply.status === 409 ? "busy" : "";
    say(form, (await reply.text()).trim(), reply.ok ? "good" : "bad");
    if (form.querySelector("pre.output")) return await followJobs();
    if (!reply.ok) return;
    if (event.submitter.value === "reopen") return location.reload();
    all("button, input", form).forEach((control) => (control.disabled = control.value !== "reopen"));
    all(".undo", form).forEach((undo) => (undo.hidden = false));
    form.querySelector(".answer").focus();
  } catch {
    say(form, "The dashboard does not answer. Start it again with forge dashboard.", "bad");
  } finally {
    form.ariaBusy = "false";
  }
}

enter();
addEventListener("hashchange", () => offered() && location.reload());
all("img[data-src]").forEach((picture) => pictures.observe(picture));
// After Back, the browser would put a later filter into the boxes above the earlier rows.
addEventListener("pageshow", (event) => event.persisted && all("form[role=search]").forEach((form) => form.reset()));
all("[data-fresh]").forEach(keepFresh);
for (const form of all("form[data-to]")) {
  form.addEventListener("submit", act);
  // The second click of a double one may land on a button that the first has brought up.
  form.addEventListener("click", (event) => event.detail > 1 && event.target.matches("button") && event.preventDefault());
  // Enter in a field would press the first button, and so decide what nobody chose.
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
  });
  form.elements.scenario?.addEventListener("change", () => offerFixes(form));
}
if (document.querySelector("pre.output")) {
  const look = () => followJobs().catch(() => {});
  look();
  setInterval(() => document.hidden || look(), REFRESH_MS);
}
