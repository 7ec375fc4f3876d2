"use strict";
// The user's text enters the page only as text nodes.

const NONE = "no entity";
const part = (id) => document.getElementById(id);
let view, start, end, busy = false;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const typeName = (type) => make("bdi", {}, type ?? NONE);

// Words are not isolated from each other, so that a foreign name keeps its order in right-to-left text.
function marked(words, from, to) {
  const mark = make("mark", {}), nodes = [];
  words.forEach((word, place) => {
    const text = word.trimStart(), span = make("span", {}, text);
    span.dataset.place = place;
    const space = text === word ? "" : " ";
    if (place === from) nodes.push(space, mark);
    if (place < from || place >= to) nodes.push(space, span);
    else mark.append(place === from ? "" : space, span);
  });
  return nodes;
}

function tell(fault) {
  part("fault").textContent = fault;
  part("fault").hidden = !fault;
}

function post(action, facts) {
  const body = JSON.stringify({ action, turn: view?.turn, start, end, ...facts });
  return fetch(location.href, { method: "POST", headers: { "Content-Type": "application/json" }, body });
}

// A key that comes before the next question shows is dropped, since it cannot be meant for that question.
async function act(action, facts) {
  if (busy) return;
  busy = true;
  try {
    const response = await post(action, facts), isStale = response.status === 409;
    if (!response.ok && !isStale) return tell(await response.text());
    view = await response.json();
    if (action === "finish") view.question = null;
    part("controls").hidden = action === "finish";
    tell(isStale ? "Another tab has gone on, so that key was not stored. This is the open question." : "");
    show();
  } catch {
    tell("cnl-ray review does not answer, so that may not be stored. All earlier answers are.");
  } finally {
    busy = false;
  }
}

const answer = (type) => view.question && act("answer", { type });

function show() {
  const { question, last } = view;
  part("count").textContent = `${view.answered} answered and ${view.skipped} skipped, of ${view.total}`;
  Object.assign(part("progress"), { max: view.total, value: question ? view.answered + view.skipped : view.total });
  part("asking").hidden = part("gold").hidden = part("skip").disabled = !question;
  part("done").hidden = Boolean(question);
  part("command").textContent = view.command;
  part("undo").disabled = !last;
  part("last").replaceChildren(
    ...(last ? [make("bdi", {}, last.words.join("").trim()), ": ", last.skipped ? "skipped" : typeName(last.type)] : []),
  );
  if (!question) return;
  part("guess").textContent = question.type ?? NONE;
  part("types").replaceChildren(...[[null, "0"], ...view.types].map(([type, key]) => {
    const label = key ? [make("kbd", {}, key.replace(/[A-Z]/, "Shift $&")), " "] : [];
    const className = type === question.type ? "guess" : "";
    return make("button", { className, onclick: () => answer(type) }, ...label, typeName(type));
  }));
  showBounds(question.start, question.end);
  showGold(view.precedents);
}

function showBounds(from, to) {
  const { question } = view, sentence = part("sentence");
  [start, end] = [from, to];
  sentence.dir = question.direction;
  sentence.replaceChildren(...marked(question.words, start, end));
  sentence.querySelector("mark").scrollIntoView({ block: "nearest" });
  part("moved").hidden = start === question.start && end === question.end;
}

function showGold(precedents) {
  const rows = (exact) => precedents.filter((each) => each.exact === exact).map((each) => make(
    "div", {},
    make("strong", {}, typeName(each.type), make("span", { className: "note" }, ` ${each.times}×`)),
    make("p", { dir: each.direction, lang: "" }, ...marked(each.words, each.start, each.end)),
  ));
  const same = rows(true), others = rows(false);
  part("gold").replaceChildren(
    make("h2", {}, same.length ? "The same words in your gold" : "Your gold does not have these words"), ...same,
    ...(others.length ? [make("h2", {}, "Other entities that share a word"), ...others] : []),
  );
}

async function move(from, to) {
  if (busy || !view.question || from < 0 || from >= to || to > view.question.words.length) return;
  showBounds(from, to);
  const asked = view, response = await post("precedents").catch(() => null);
  const found = response?.ok && await response.json();
  if (found && view === asked && start === from && end === to) showGold(found.precedents);
}

function step(towardsRight, isStart) {
  const by = towardsRight === (view.question?.direction === "ltr") ? 1 : -1;
  return isStart ? move(start + by, end) : move(start, end + by);
}

// By the key's place where the layout has no Latin letters, and whatever Caps Lock does.
function keyOf(event) {
  const key = /^[a-z\d]$/i.test(event.key) ? event.key : /^(?:Key|Digit)(.)$/.exec(event.code)?.[1];
  return event.shiftKey ? key?.toUpperCase() : key?.toLowerCase();
}

document.addEventListener("keydown", (event) => {
  const pressesButton = event.target.matches("button") && ["Enter", " "].includes(event.key);
  if (!view || part("controls").hidden || event.ctrlKey || event.metaKey || event.altKey || pressesButton) return;
  const chosen = [[null, "0"], ...view.types].find(([, key]) => key === keyOf(event));
  const action = chosen ? () => answer(chosen[0]) : {
    Enter: () => part("accept").click(),
    " ": () => part("skip").click(),
    Backspace: () => part("undo").click(),
    Escape: () => move(view.question?.start, view.question?.end),
    ArrowLeft: () => step(false, event.shiftKey),
    ArrowRight: () => step(true, event.shiftKey),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action();  // a key that is held answers once
});

// A clicked button must not keep the focus, or Enter would press it again instead of taking the guess.
document.addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());

part("sentence").onclick = (event) => {
  const place = Number(event.target.dataset.place);
  if (Number.isNaN(place) || !getSelection().isCollapsed) return;
  if (place - start < end - 1 - place) move(place, end);
  else move(start, place + 1);
};
part("accept").onclick = () => answer(view.question?.type);
for (const action of ["skip", "undo", "finish"]) part(action).onclick = () => act(action);
act("view");
