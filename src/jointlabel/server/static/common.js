// What every page uses. Text reaches a page only as text nodes, never as markup.

export const $ = id => document.getElementById(id);

export function element(kind, properties = {}, ...children) {
  const [name, ...classes] = kind.split(".");
  const made = Object.assign(document.createElement(name), properties);
  made.classList.add(...classes);
  return fill(made, ...children);
}

export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat().filter(child => child || child === 0));
  return parent;
}

// Resolves to the response, or throws the server's own sentence with its status.
export async function request(path, body, headers = {}) {
  const post = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(address(path), {
    ...post,
    headers: { "Content-Type": "application/json", ...headers },
  }).catch(() => {
    throw new Error("The server does not answer. Start it again, and then try again.");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw Object.assign(new Error(detail), { status: response.status });
}

// fetch refuses an address that inherits a password from the page's own.
export const address = path => new URL(path, location.origin + location.pathname).href;

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function percent(share) {
  if (share == null) return "";
  return share < 0.005 ? "<1%" : share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`;
}

export function bar(share) {
  const filled = element("span");
  filled.style.width = `${100 * share}%`;
  return [element("span.bar", {}, filled), element("span.number", {}, percent(share))];
}

export function chips(names) {
  const each = names.map(name => element("span.chip", { dir: "auto" }, breakable(name)));
  return element("span.row.tight", {}, each.length ? each : element("span.chip.other", {}, "no tags"));
}

// A set of tags, as it differs from another.
export function changes(names, from) {
  const only = (these, those, kind, sign) =>
    these.filter(name => !those.includes(name)).map(name => element(kind, { dir: "auto" }, `${sign}\u00a0`, breakable(name)));
  return element("span.row.tight", {}, only(names, from, "span.chip", "+"), only(from, names, "span.chip.other", "−"));
}

// A name that may wrap after its underscores.
export const breakable = name => name.split(/(?<=_)/).flatMap(piece => [piece, element("wbr")]);

export const folded = text => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

// A text with the words marked that are among a column's reasons.
export function marked(text, column, reasons) {
  const words = new Set(reasons.filter(each => each.column === column).map(each => folded(each.text)));
  const pieces = text.split(/([\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|[\p{L}\p{M}\p{N}]+)/u);
  const made = element("p.text", { dir: "auto" });
  for (const piece of pieces.filter(Boolean)) {
    made.append(words.has(folded(piece)) ? element("mark", {}, piece) : piece);
  }
  return made;
}

// One line for each [name, reasons] that has any.
export function reasonLines(tags, isText) {
  const said = ({ column, text }) =>
    !isText(column) ? `${column} = ${text || "blank"}` : text ? `“${text}”` : `${column} as a whole`;
  return tags
    .filter(([, reasons]) => reasons.length)
    .map(([name, reasons]) =>
      element("li", {}, element("span.chip", {}, name), " ", element("span.quiet", {}, reasons.map(said).join(", "))));
}
