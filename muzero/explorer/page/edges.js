// Boards, and the table of one node's edges with the arithmetic behind each score.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function number(x, digits = 4) {
  if (typeof x === "number") return (x + 0).toFixed(digits).replace("-", "−");
  return { inf: "∞", "-inf": "not in this round" }[x] ?? "–";
}

// `makeCell` takes a cell's action, and whether the next stone of that action would land there.
export function drawBoard(board, { cells }, makeCell) {
  const columns = cells[0].length, falls = columns !== cells.length;
  board.style.setProperty("--columns", columns);
  board.replaceChildren(...cells.flatMap((row, y) => row.map((stone, x) => {
    const isNext = stone === "." && (!falls || cells[y + 1]?.[x] !== ".");
    const cell = makeCell(falls ? x : y * columns + x, isNext);
    if (stone !== ".") Object.assign(cell, { className: stone, textContent: stone });
    return cell;
  })));
}

function formula({ rule, c }, isRoot, visits) {
  // The root's own evaluation was no simulation.
  const values = `c = ${c} and N(parent) = ${isRoot ? visits - 1 : visits}`;
  if (rule === "uct") return `score = Q + c · √(ln N(parent) / N), with ${values}`;
  if (rule === "puct") return `score = Q + c · P · √N(parent) / (1 + N), with ${values}. An untried move has Q = 0`;
  const sigma = `σ = (50 + max N) · ${c} · Q scaled to [0, 1]. An untried move takes the mixed value`;
  if (isRoot) return `score = g + logit + σ, among the moves of this round of halving. ${sigma}`;
  return `score = softmax(logit + σ) − N / ${visits}. ${sigma}`;
}

function columns({ rule, model }, isRoot) {
  const all = [
    ["Move", (edge) => edge.action],
    ["N", (edge) => edge.visits],
    ["Q", (edge) => number(edge.q)],
    ["P", (edge) => number(edge.prior)],
  ];
  if (rule === "gumbel") {
    all.push([isRoot ? "g + logit" : "logit", (edge) => number(edge.logit)], ["σ", (edge) => number(edge.sigma)]);
  }
  all.push(["Score", (edge) => number(edge.score)]);
  if (model !== "learned") return all;
  const truth = (read) => (edge) => (edge.true ? read(edge.true) : edge.imagined ? "illegal" : "–");
  return [
    ...all,
    ["Imagined reward", (edge) => number(edge.imagined?.reward, 2)],
    ["True reward", truth((real) => number(real.reward, 2))],
    ["Imagined value", (edge) => number(edge.imagined?.value, 2)],
    ["True value", truth((real) => (real.is_proven ? "" : "≈ ") + number(real.value, 2))],
  ];
}

export function edgeTable(settings, { node, line, visits, edges, position }, chosen) {
  const isRoot = node === 0, shown = columns(settings, isRoot);
  const row = (tag, texts, className = "") =>
    element("tr", { className }, ...texts.map((text) => element(tag, {}, String(text))));
  const board = element("div", { className: "board small" });
  if (position) drawBoard(board, position, () => element("span"));
  const state = !position ? "only imagined" : position.is_over ? "the game is over" : `${position.mover} to move`;
  const parts = [element("h2", {}, `${isRoot ? "The root" : `After ${line.join(" ")}`}: ${state}`)];
  if (edges.length) {
    const rows = edges.map((edge) => row("td", shown.map(([, read]) => read(edge)), edge.action === chosen ? "chosen" : ""));
    parts.push(
      element("p", { className: "quiet" }, `${formula(settings, isRoot, visits)}.`),
      element("table", {}, row("th", shown.map(([name]) => name)), ...rows),
    );
    if (settings.model === "learned") {
      const note = "Values are for the next player. A true value is proven by the solver; ≈ is UCT's estimate in the real game.";
      parts.push(element("p", { className: "quiet" }, note));
    }
  }
  return element("section", {}, board, element("div", {}, ...parts));
}
