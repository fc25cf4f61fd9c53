// Draws the search tree. Nodes come parents first, and a node's `parent` is a place in that list.

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

// Each node gets a span of the width in proportion to the leaves below it.
function layOut(nodes, width, height) {
  const places = nodes.map(() => ({ children: [], leaves: 0, depth: 0, left: 0 }));
  for (let i = nodes.length - 1; i >= 0; i--) {
    places[i].leaves ||= 1;
    if (i === 0) break;
    places[nodes[i].parent].children.push(i);
    places[nodes[i].parent].leaves += places[i].leaves;
  }
  for (const place of places) {
    let left = place.left;
    for (const child of place.children.sort((a, b) => nodes[a].action - nodes[b].action)) {
      Object.assign(places[child], { left, depth: place.depth + 1 });
      left += places[child].leaves;
    }
  }
  const unit = (width - 20) / places[0].leaves;
  const level = (height - 56) / Math.max(3, ...places.map((place) => place.depth));
  return places.map(({ left, leaves, depth }) => ({
    x: 10 + unit * (left + leaves / 2),
    y: 28 + level * depth,
    radius: Math.max(1.5, Math.min(15, 0.45 * unit * leaves, 0.4 * level)),
  }));
}

function colour(q) {
  return `hsl(${q > 0 ? 220 : 5} 85% ${100 - 35 * Math.min(1, Math.abs(q ?? 0))}%)`;
}

export function drawTree(svg, nodes, { path, variation, inspected, onClick }) {
  const places = nodes.length ? layOut(nodes, svg.clientWidth, svg.clientHeight) : [];
  const lines = [], marks = [];
  places.forEach(({ x, y, radius }, i) => {
    const node = nodes[i];
    if (i > 0) {
      const from = places[node.parent];
      const kind = path.includes(i) ? "path" : variation.includes(i) ? "variation" : "";
      const thickness = (kind ? 2 : 0.7) + (6 * node.visits) / nodes[0].visits;
      const ends = { x1: from.x, y1: from.y, x2: x, y2: y };
      lines[kind ? "push" : "unshift"](shape("line", { ...ends, class: kind, "stroke-width": thickness }));
      if (radius > 8) marks.push(shape("text", { x, y: y - radius - 7, class: "move" }, node.action));
    }
    const kind = node.visits === 0 ? "new" : i === inspected ? "inspected" : "";
    const circle = shape("circle", { cx: x, cy: y, r: radius, fill: colour(node.q), class: kind });
    const about = i ? `Move ${node.action}, Q ${node.q?.toFixed(3)}` : "The root";
    circle.append(shape("title", {}, `${about}, ${node.visits} visits`));
    if (node.visits) circle.addEventListener("click", () => onClick(i));
    marks.push(circle);
    if (radius > 8) marks.push(shape("text", { x, y }, node.visits));
  });
  svg.replaceChildren(...lines, ...marks);
}
