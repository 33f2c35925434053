"use strict";
// The server draws every page. This keeps parts of one fresh, and sends its actions.

const REFRESH_MS = 1000;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function takeToken() {
  // Not a cookie, which every other port on this machine would be sent too.
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) {
    localStorage.setItem("token", given);
    history.replaceState(null, "", location.pathname + location.search);
  }
  warn(localStorage.getItem("token") ? "" : "Read-only: open the address that forge dashboard printed");
}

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
      const reply = await fetch(region.dataset.fresh);
      if (!reply.ok) throw new Error(reply.statusText);
      const html = await reply.text();
      if (html !== shown) replace(region, (shown = html));
      if (region.classList.contains("stale")) takeToken();
      region.classList.remove("stale");
    } catch {
      region.classList.add("stale");
      warn("Out of date: the dashboard does not answer");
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

async function follow(form) {
  const output = form.querySelector("pre.output");
  const stop = form.querySelector("[value=stop]");
  const reply = await fetch(`${form.dataset.to}/output`);
  if (reply.status !== 200) return;
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  output.textContent = "";
  output.hidden = stop.hidden = false;
  try {
    for (let piece; !(piece = await reader.read()).done; ) {
      const atEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 30;
      output.append(piece.value);
      if (atEnd) output.scrollTop = output.scrollHeight;
    }
  } finally {
    if (document.activeElement === stop) output.focus();
    stop.hidden = true;
  }
}

async function act(event) {
  event.preventDefault();
  const form = event.target;
  const answer = form.querySelector(".answer");
  const say = (text, tone) => Object.assign(answer, { textContent: text, hidden: !text, className: `answer notice text ${tone}` });
  try {
    const reply = await fetch(form.dataset.to, {
      method: "POST",
      headers: { "X-Forge-Token": localStorage.getItem("token") ?? "" },
      body: new URLSearchParams(new FormData(form, event.submitter)),
    });
    say((await reply.text()).trim(), reply.ok ? "good" : "bad");
    if (!reply.ok || event.submitter.value === "stop") return;
    if (form.querySelector("pre.output")) return await follow(form);
    all("button, input", form).forEach((control) => (control.disabled = true));
    answer.focus();
  } catch {
    say("The dashboard does not answer. Start it again with forge dashboard.", "bad");
  }
}

takeToken();
addEventListener("hashchange", takeToken);
all("[data-fresh]").forEach(keepFresh);
for (const form of all("form[data-to]")) {
  form.addEventListener("submit", act);
  // Enter in a field would press the first button, and so decide what nobody chose.
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
  });
  if (form.querySelector("pre.output")) follow(form).catch(() => {});
}
