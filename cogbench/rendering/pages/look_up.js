const root = document.getElementById("look-up");
const { whole, dimensions, situations, systems } = JSON.parse(root.querySelector("script").textContent);
const [search, order, count, about, answers] = ["input", "select", "output", ".situation", ".answers"].map(
  selector => root.querySelector(selector));
const [previous, next] = root.querySelectorAll("button");
const keys = [...root.querySelectorAll(".key li")];

// The columns of every table. A system goes by a letter, since its name may be long.
const sources = [
  { name: "people", letter: "people", colour: "var(--people)", failed: new Set() },
  ...systems.map((system, number) => ({
    name: keys[number].textContent,
    letter: String.fromCharCode(65 + number % 26) + (Math.floor(number / 26) || ""),
    colour: `var(--series-${number % 6 + 1})`,
    failed: new Set(system.failed),
  })),
];
const searched = situations.map(one => [one.id, one.text ?? "", ...Object.values(one.fields ?? {})].join(" ").toLowerCase());
let matches = [], place = 0;

// Strings become text nodes, so that no text of a study is ever read as HTML.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function letterOf(source) {
  return element("span", { className: "letter", title: source.name, style: `--colour: ${source.colour}` }, source.letter);
}

// For each dimension and source, the share of each option.
function sharesOf(situation) {
  const bytes = new DataView(Uint8Array.from(atob(situation.shares), letter => letter.charCodeAt(0)).buffer);
  let read = 0;
  const bySource = sources.map(() => dimensions.map(({ options }) => options.map(() => bytes.getUint16(2 * read++, true) / whole)));
  return dimensions.map((_, position) => bySource.map(own => own[position]));
}

function table({ name, options, lowest }, shares) {
  const longest = Math.max(...shares.flat());
  const row = (label, cells) => element("tr", {}, element("th", { scope: "row" }, label), ...cells);
  const bar = (share, source) => element("td", {
    className: share < 0.005 ? "none" : "",
    style: `--colour: ${source.colour}; --bar: ${100 * share / longest}%`,
  }, `${Math.round(100 * share)}%`);
  const mean = own => element("td", {}, own.reduce((sum, share, point) => sum + share * point, lowest).toFixed(1));
  const heads = ["answer", ...sources.map(letterOf)].map(head => element("th", { scope: "col" }, head));
  return element("table", { ariaLabel: name },
    element("thead", {}, element("tr", {}, ...heads)),
    element("tbody", {}, ...options.map((option, point) => row(option, shares.map((own, i) => bar(own[point], sources[i]))))),
    lowest === null ? "" : element("tfoot", {}, row("mean", shares.map(mean))));
}

function card(number, position, shares) {
  const dimension = dimensions[position], raters = situations[number].raters[position];
  const failed = sources.filter(source => source.failed.has(number * dimensions.length + position));
  const notes = failed.map(source => ` ${source.letter} lacks a valid reply, which counts as uniform.`).join("");
  const panel = ` (${raters || "no"}\u00a0rater${raters === 1 ? "" : "s"})`;
  return element("article", {},
    element("p", {}, element("b", {}, dimension.name), ": ", dimension.statement, panel, notes),
    element("div", { className: "scroll" }, raters ? table(dimension, shares) : ""));
}

function show() {
  const number = matches[place], situation = situations[number];
  count.value = situation ? `${(place + 1).toLocaleString("en")} of ${matches.length.toLocaleString("en")}` : "No situation matches.";
  previous.disabled = place === 0;
  next.disabled = place >= matches.length - 1;
  about.hidden = answers.hidden = !situation;
  if (!situation) return;
  const facts = [["id", situation.id], ...Object.entries(situation.fields ?? {})].map(pair => pair.join(": "));
  about.replaceChildren(
    element("p", { dir: "auto" }, situation.text ?? ""),
    element("p", { className: "muted" }, facts.join(" · ")));
  answers.replaceChildren(...sharesOf(situation).map((shares, position) => card(number, position, shares)));
}

function find() {
  const wanted = search.value.trim().toLowerCase(), words = wanted.split(/\s+/);
  const ordered = systems[order.value]?.worstFirst ?? [...situations.keys()];
  const isWanted = number => situations[number].id.toLowerCase() === wanted;
  // The situation with this very id comes first.
  matches = ordered.filter(number => words.every(word => searched[number].includes(word))).sort((a, b) => isWanted(b) - isWanted(a));
  place = 0;
  show();
}

keys.forEach((key, number) => key.prepend(letterOf(sources[number + 1])));
answers.style = `--width: ${Math.max(17, 6.5 + 2.8 * sources.length)}rem; --column: ${68 / sources.length}%`;
search.oninput = order.onchange = find;
previous.onclick = () => { place--; show(); };
next.onclick = () => { place++; show(); };
find();
