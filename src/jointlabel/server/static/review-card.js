// The row under review. Its ticks change only when the reviewer changes them.
import { $, bar, breakable, changes, chips, element, fill, marked, percent, reasonLines } from "./common.js";
import { STATUSES, act, addTags, api, loadTags, notify, state, tagName, tagPicker } from "./review-shared.js";

const LISTED = 9, MORE = 25, SET_KEYS = "abcd", MOST_TAG_QUEUES = 30;
const QUEUES = {
  mixed: ["Most useful", "Every row has been reviewed, accepted or skipped."],
  sample: ["Random sample", "There are no untouched rows to draw from."],
  doubtful: ["Doubtful tags", "No more tagged rows look doubtful. The check needs ten of them."],
  skipped: ["Skipped", "There are no more skipped rows."],
  new_tag: [null, "No more earlier rows need checking for this tag."],
};
let card = null, ticked = new Set(), listed = [], chances = new Map();
let queue = { queue: "mixed", tag: null, passed: [] };
const isQuestion = () => queue.queue === "new_tag" && !card?.opened;
const isKnown = id => state.tags.has(id);
const shownRow = () => ({ row: card.row, version: card.version, route: card.route });

export const next = async () => show(await api("next", queue));

// Shows one row. After an undo it is a question again, if the queue asks questions.
export async function open(row, route = "other", opened = true) {
  await show({ ...(await api("open", { row, route })), opened });
}

export async function startQueue(name, tag = null) {
  queue = { queue: name, tag, passed: [] };
  drawQueues();
  await next();
}

// Follows this tab's own changes to the tags or the row, and otherwise leaves the ticks alone.
export async function resume() {
  const now = card && (await api("open", { row: card.row, route: card.route }));
  if (!now || (!card.opened && now.status !== card.status)) return next();
  if (now.version !== card.version || !listed.every(isKnown)) return show({ ...now, opened: card.opened });
  await loadTags();
  card.checked = now.checked;
  list(ranked(), Math.max(LISTED, listed.length));
  draw();
}

async function show(shown) {
  if (shown && shown.checked !== card?.checked) await loadTags();
  card = shown;
  $("shown").hidden = !card;
  fill($("finished"), QUEUES[queue.queue][1]).hidden = Boolean(card);
  fill($("row-name"), card ? `Row ${card.name}` : "All done here");
  const note = card && (card.route === "sample" ? "Random check" : card.status !== "untouched" && STATUSES[card.status]);
  fill($("row-note"), note).hidden = !note;
  if (!card) return;
  ticked = new Set(card.ticked);
  chances = new Map(card.likely);
  if (card.expected) card.sets = [{ tags: card.ticked, note: "as tagged" }, { tags: card.expected, note: "expected" }];
  listed = [];
  const order = ranked();
  list([...order.filter(id => ticked.has(id)), ...order], Math.max(LISTED, ticked.size + 3));
  drawRow();
  draw();
  focus();
}

function ranked() {
  const others = [...state.tags.values()].sort((a, b) => b.rows - a.rows).map(tag => tag.id);
  return [...new Set([...chances.keys(), ...others])];
}

// Tags join the list at its end, so that no number key changes its meaning.
function list(ids, most = Infinity) {
  listed = [...new Set([...listed, ...ids])].slice(0, most);
}

const focus = () => $("card").hidden || $("dialog").open || $("card").focus({ preventScroll: true });

function drawRow() {
  const reasons = card.why.flatMap(([, each]) => each);
  const texts = card.cells.filter(cell => cell.kind === "text");
  const others = card.cells.filter(cell => cell.kind !== "text" && cell.text);
  fill($("cells"),
    texts.flatMap(cell => [texts.length > 1 && element("h3", {}, cell.column), marked(cell.text, cell.column, reasons)]),
    element("p.row", {}, others.map(cell => element("span.quiet", {}, `${cell.column} `, element("b", {}, cell.text)))));
  for (const id of ["editor", "confirm", "clear"]) $(id).hidden = isQuestion();
  for (const id of ["question", "yes", "no"]) $(id).hidden = !isQuestion();
}

function draw() {
  const focused = document.activeElement.id;
  const named = ids => ids.filter(isKnown).map(tagName), names = ids => chips(named(ids));
  const section = (id, lines) => (fill($(id), lines).parentElement.hidden = !lines.length);
  const isText = column => card.cells.some(cell => cell.column === column && cell.kind === "text");
  fill($("ticks"), listed.filter(isKnown).map((id, index) => choice(index < LISTED ? String(index + 1) : "",
    { type: "checkbox", id: `tick-${id}`, checked: ticked.has(id), onchange: () => toggle(id) },
    breakable(tagName(id)), chances.has(id) && bar(chances.get(id)))));
  if (!state.tags.size) fill($("ticks"), element("p.quiet", {}, "There are no tags yet. Type the first one above, or paste a list under Tags."));
  section("sets", card.sets.map(({ tags, chance, note }, index) => choice(SET_KEYS[index],
    { type: "radio", name: "set", id: `set-${index}`, checked: tags.length === ticked.size && tags.every(id => ticked.has(id)), onchange: () => tick(tags) },
    index ? changes(named(tags), named(card.sets[0].tags)) : names(tags), element("span.number", {}, note ?? percent(chance)))));
  section("why", reasonLines(card.why.filter(([id]) => isKnown(id)).map(([id, each]) => [tagName(id), each]), isText));
  section("similar", card.similar.map(line => element("li", {}, element("p.quiet", { dir: "auto" }, line.text), names(line.tags))));
  fill($("question"), element("h2", {}, `Does this row have “${tagName(queue.tag)}”?`), element("span.quiet.end", {}, "It has"), names(card.ticked));
  fill($("confirm-text"), ticked.size ? "Confirm" : "Confirm no tags");
  $("more").hidden = listed.length >= state.tags.size;
  if (focused) $(focused)?.focus({ preventScroll: true });
}

function choice(key, properties, content, figure) {
  const input = element("input", properties);
  input.dataset.key = key;
  return element("label.choice", {}, element("kbd", { ariaHidden: "true" }, key.toUpperCase()), input, element("span.grow", {}, content), figure);
}

function tick(ids) {
  ticked = new Set(ids);
  list(ids);
  draw();
}

const toggle = id => tick(ticked.has(id) ? [...ticked].filter(each => each !== id) : [...ticked, id]);

function drawQueues() {
  const late = [...state.tags.values()].filter(tag => tag.unchecked || tag.id === queue.tag).slice(-MOST_TAG_QUEUES);
  fill($("queue"),
    Object.entries(QUEUES).map(([value, [name]]) => name && new Option(name, value)),
    late.map(tag => new Option(`Earlier rows: ${tag.name}`, `new_tag ${tag.id}`)));
  $("queue").value = queue.tag === null ? queue.queue : `new_tag ${queue.tag}`;
}

const decide = (path, body) => act(async () => {
  try {
    await api(path, { ...shownRow(), ...body });
  } catch (error) {
    if (error.status !== 409) throw error;
    notify(`${error.message} Here is the row as it is now.`, true);
    await loadTags();
    return open(card.row, card.route, !isQuestion());
  }
  if (path === "skip" && card.status !== "untouched") queue.passed.push(card.row);
  await next();
});

$("confirm").onclick = () => decide("confirm", { tags: [...ticked], checked: card.checked });
$("skip").onclick = () => decide("skip");
$("yes").onclick = () => decide("answer", { tag: queue.tag, on: true });
$("no").onclick = () => decide("answer", { tag: queue.tag, on: false });
$("clear").onclick = () => (tick([]), focus());
$("more").onclick = () => (list(ranked(), listed.length + MORE), draw(), focus());
$("queue").onchange = () => act(async () => {
  const [name, tag] = $("queue").value.split(" ");
  await startQueue(name, tag === undefined ? null : Number(tag));
  if (!card) focus();
});
addEventListener("tags", drawQueues);
tagPicker($("find-tag"), tag => {
  $("find-tag").value = "";
  focus();
  if ("id" in tag) return toggle(tag.id);
  act(async () => tick([...ticked, ...(await addTags([tag.name]))]));
}, { allowNew: true, chances: () => chances });
