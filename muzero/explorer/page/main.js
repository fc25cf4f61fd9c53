// The controls. The server runs the search from the start for each question, so this holds all state.

import { drawBoard, edgeTable, element, number } from "./edges.js";
import { drawTree } from "./tree.js";

const [SELECT, EXPAND, EVALUATE, BACK_UP] = [0, 1, 2, 3];
const USUAL_C = { uct: 1.414, puct: 1.5, gumbel: 0.1 };
const $ = (id) => document.getElementById(id);
const form = $("settings").elements;
const games = await (await fetch("games")).json();

let now = null; // The answer on show, with the question that it answers.
let next = null; // The answer one simulation later, while we step through that simulation.
let phase = null;
let running = false;
let queue = Promise.resolve();
let waiting = 0;

// Actions run one after another, so that a quick click never sees half of another's work.
function act(action) {
  document.body.ariaBusy = ++waiting > 0;
  queue = queue.then(action).then(() => "", (error) => {
    running = false;
    return error instanceof TypeError ? "The server does not answer. Is muzero explore still running?" : error.message;
  }).then((problem) => {
    $("error").textContent = problem;
    document.body.ariaBusy = --waiting > 0;
    if (now) draw();
  });
  return queue;
}

async function ask(question) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" } };
  const response = await fetch("search", { ...options, body: JSON.stringify(question) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return { ...answer, question };
}

async function show(changes) {
  now = await ask({ ...now?.question, ...changes });
  next = phase = null;
}

function restart(moves) {
  running = false;
  const chosen = ["game", "rule", "model", "evaluator"].map((name) => [name, form[name].value]);
  const typed = ["c", "budget", "seed"].map((name) => [name, form[name].valueAsNumber]);
  const settings = Object.fromEntries([...chosen, ...typed]);
  return show({ ...settings, flips_sign: form.flips_sign.checked, moves, done: 0, inspect: 0 });
}

const canSearch = () => !now.position.is_over && now.question.done < now.question.budget;

async function step() {
  if (next && ++phase === BACK_UP) [now, next] = [next, null];
  else if (!next && canSearch()) {
    next = await ask({ ...now.question, done: now.question.done + 1 });
    phase = SELECT;
  }
}

async function run() {
  running = !running;
  while (running) {
    const pause = new Promise((resolve) => setTimeout(resolve, 60));
    await act(async () => {
      const { done, budget } = now.question;
      if (running && canSearch()) await show({ done: Math.min(budget, done + 1 + Math.floor(done / 30)) });
      running &&= canSearch();
    });
    await pause;
  }
}

function story() {
  if (now.position.is_over) return "";
  if (phase === null) return canSearch() ? "Step through a simulation, or let the search run." : `The search would play ${now.move}.`;
  const { nodes, last: { path, returns } } = next ?? now;
  const leaf = nodes[path.at(-1)], isNew = leaf.visits === 1;
  const { model, evaluator } = now.question;
  if (phase === SELECT) return `Take the highest score at each node: ${path.slice(1).map((i) => nodes[i].action).join(", then ")}.`;
  if (phase === EXPAND) {
    if (!isNew) return "This finished game is in the tree already, so nothing is added.";
    const source = model === "rules" ? "rules give" : "learned model imagines";
    return `Add a node for move ${leaf.action}. The ${source} a reward of ${number(leaf.reward, 3)} and a discount of ${number(leaf.discount, 3)}.`;
  }
  if (phase === EVALUATE) {
    if (leaf.discount === 0) return "The game is over, so its value is 0 and only the reward counts.";
    return `${evaluator === "rollouts" ? "One random game" : "The network"} gives ${number(leaf.raw_value, 3)} for the player to move there.`;
  }
  const sums = path.slice(1).map((i, above) =>
    `${number(nodes[i].reward, 2)} + (${number(nodes[i].discount, 2)})(${number(returns[above + 1], 3)}) = ${number(returns[above], 3)}`);
  return `Each node on the path adds G ← reward + discount · G to its mean. From the leaf up: ${sums.reverse().join("; ")}.`;
}

function draw() {
  const { position, question } = now;
  const suggested = question.done ? now.move : null;
  drawBoard($("board"), position, (action, isNext) => element("button", {
    textContent: isNext && !position.is_over ? action : "",
    className: isNext && action === suggested ? "suggested" : "",
    disabled: !position.legal.includes(action),
    ariaLabel: `Play ${action}`,
    onclick: () => act(() => restart([...now.question.moves, action])),
  }));
  $("turn").textContent = !position.is_over ? `${position.mover} to move. Click to play.` : position.winner ? `${position.winner} wins.` : "A draw.";
  $("count").textContent = `${question.done} of ${question.budget} simulations`;
  $("story").textContent = story();
  $("run").textContent = running ? "Pause" : "Run";
  for (const id of ["step", "run", "finish"]) $(id).disabled = !canSearch();
  $("play").disabled = position.is_over;
  $("undo").disabled = !question.moves.length;
  [...$("phases").children].forEach((item, i) => item.classList.toggle("current", i === phase));

  const nodes = [...(now.nodes ?? [])], variation = now.variation ?? [];
  const path = phase === null ? [] : (next ?? now).last.path;
  if (next && phase >= EXPAND && next.nodes.length > nodes.length) {
    const leaf = next.nodes.at(-1);
    nodes.push({ ...leaf, visits: 0, q: phase === EVALUATE ? leaf.q : 0 });
  }
  const onClick = (inspect) => act(() => show({ inspect }));
  drawTree($("tree"), nodes, { path, variation, inspected: question.inspect, onClick });
  $("variation").textContent = `Principal variation: ${variation.map((i) => nodes[i].action).join(" ") || "none yet"}.`;
  const tables = next
    ? next.last.tables.map((table, i) => edgeTable(question, table, next.nodes[path[i + 1]].action))
    : now.inspected ? [edgeTable(question, now.inspected)] : [];
  $("tables").replaceChildren(...tables);
}

// Offers only what the agent has. A learned model has no rules to roll out.
function fitChoices() {
  const { agent, models } = games[form.game.value];
  const allow = (select, allowed) => {
    for (const option of select.options) option.disabled = !allowed.includes(option.value);
    if (!allowed.includes(select.value)) select.value = allowed[0];
  };
  allow(form.model, models.map(([model]) => model));
  allow(form.evaluator, models.filter(([model]) => model === form.model.value).map((pair) => pair[1]));
  $("agent").textContent = agent;
  $("c-name").textContent = form.rule.value === "gumbel" ? "c (scales σ)" : "c";
}

$("settings").onsubmit = (event) => event.preventDefault();
$("settings").onchange = ({ target }) => {
  if (target === form.rule) form.c.value = USUAL_C[form.rule.value];
  fitChoices();
  act(() => restart(form.game.value === now?.question.game ? now.question.moves : []));
};
$("run").onclick = run;
$("step").onclick = () => { running = false; act(step); };
$("finish").onclick = () => act(() => show({ done: now.question.budget }));
$("reset").onclick = () => act(() => restart(now.question.moves));
$("undo").onclick = () => act(() => restart(now.question.moves.slice(0, -1)));
$("new-game").onclick = () => act(() => restart([]));
$("play").onclick = () => act(async () => {
  await show({ done: now.question.budget });
  if (!now.position.is_over) await restart([...now.question.moves, now.move]);
});
window.onresize = () => now && draw();

const NAMES = { tic_tac_toe: "Tic-tac-toe", connect_four: "Connect Four" };
form.game.append(...Object.keys(games).map((game) => new Option(NAMES[game], game)));
fitChoices();
act(() => restart([]));
