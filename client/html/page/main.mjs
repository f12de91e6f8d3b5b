// Joins the parts of the page.
import { Box } from "./boxes.mjs";
import { startThemes } from "./colours.mjs";
import { Comparison } from "./comparison.mjs";
import { loadProfile } from "./data.mjs";
import { byId, make, onKeys, say } from "./dom.mjs";
import { Filters } from "./filters.mjs";
import { Flame } from "./flame.mjs";
import { Single } from "./single.mjs";
import { Table } from "./table.mjs";
import { Timeline } from "./timeline.mjs";
import { counted, origin, share } from "./words.mjs";

/**
 * Matches the text as it is, or as a regular expression if it is one, in either case.
 * @param {string} text
 * @returns {(name: string) => boolean}
 */
function matcher(text) {
  const lower = text.toLowerCase();

  try {
    const pattern = new RegExp(text, "i");
    return (name) => name.toLowerCase().includes(lower) || pattern.test(name);
  } catch {
    return (name) => name.toLowerCase().includes(lower);
  }
}

class Page {
  /** @param {import("./data.mjs").Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.inverted = profile.facts.inverted;
    this.chosen = -1;
    this.searchBox = byId("search", HTMLInputElement);
    this.filters = new Filters(profile, () => {
      this.timeline.show(this.filters.chosen());
      this.refilter();
    });
    this.timeline = new Timeline(profile, () => this.refilter());
    this.view = this.filteredView();
    this.whole = this.view.slice.weight;
    this.table = new Table((owner) => this.find(owner));
    this.flame = new Flame(this.view, new Box(this.view.slice, this.inverted), (owner) =>
      this.choose(owner),
    );
    byId("when", HTMLElement).hidden = !profile.facts.buckets;
    // Noise is judged for calls from the top down only.
    byId("invert", HTMLElement).hidden = Boolean(profile.facts.compared);
    this.listen();
    this.timeline.show(this.filters.chosen());
    this.showView();
  }

  listen() {
    const { searchBox } = this;

    byId("invert", HTMLButtonElement).onclick = () => this.invert();
    searchBox.oninput = () => this.search();
    onKeys(searchBox, { Enter: () => this.table.owners.length && this.find(this.table.owners[0]) });
    onKeys(document.body, { "/": () => searchBox.select(), i: () => this.invert() });
    startThemes(() => {
      this.timeline.paint();
      this.flame.paint();
    });
  }

  filteredView() {
    const { compared } = this.profile.facts;

    if (compared) return new Comparison(this.profile, compared);
    return new Single(this.profile, { threads: this.filters.chosen(), range: this.timeline.range });
  }

  refilter() {
    this.flame.look = this.view = this.filteredView();
    this.showView();
  }

  showView() {
    say("showing", this.view.summary(this.whole));
    byId("legend", HTMLElement).replaceChildren(...this.view.legend());
    this.showGraph();
    this.search();
    this.choose(this.chosen);
  }

  showGraph() {
    byId("invert", HTMLButtonElement).setAttribute("aria-pressed", String(this.inverted));
    this.flame.show(new Box(this.view.slice, this.inverted));
  }

  invert() {
    if (this.profile.facts.compared) return;
    this.inverted = !this.inverted;
    this.showGraph();
  }

  search() {
    const { owners, ownerOf } = this.profile;
    const { slice } = this.view;
    const fits = matcher(this.searchBox.value);
    const matches = this.searchBox.value
      ? Uint8Array.from(owners, ({ name, file }) => +(fits(name) || fits(file)))
      : null;
    const listed = this.view.listed().filter((owner) => !matches || matches[owner]);
    const weight =
      matches &&
      slice.tally(
        ownerOf.map((owner) => matches[owner] - 1),
        1,
      ).total[0];

    say(
      "matched",
      weight === null ? "" : `${counted(listed.length, "name")}, in ${share(weight, slice.weight)}`,
    );
    this.table.show(this.view.columns(), listed);
    this.flame.matches = matches;
    this.flame.paint();
  }

  /**
   * Chooses an owner, and shows its heaviest box.
   * @param {number} owner
   */
  find(owner) {
    const isInnermost = this.inverted && this.flame.root.follow([owner]).above;

    if (this.inverted && !isInnermost) this.invert();
    this.choose(owner);
    this.flame.reveal(isInnermost ? [owner] : this.view.slice.heaviestPath(owner));
  }

  /** @param {number} index of an owner, or -1 */
  choose(index) {
    const owner = this.profile.owners[index];
    const note = owner?.folds ? [make("p", "", "▸ All that it calls is folded into it.")] : [];
    const parts = owner
      ? [
          make("h2", "", owner.fullName),
          make("p", "", origin(owner, owner.file)),
          ...note,
          ...this.view.details(index),
        ]
      : [make("p", "", "Click a function, in the graph or the table, to see more of it.")];

    this.chosen = this.flame.chosen = index;
    byId("details", HTMLElement).replaceChildren(...parts);
    this.table.mark(index);
    this.flame.paint();
  }
}

/** @param {string[]} lines */
function showHeader([title, ...figures]) {
  const [button, help] = [byId("help-button", HTMLButtonElement), byId("help", HTMLElement)];

  document.title = title;
  say("title", title);
  say("figures", figures.join(" · "));
  button.onclick = () =>
    button.setAttribute("aria-expanded", String(!help.toggleAttribute("hidden")));
}

try {
  const profile = await loadProfile();

  showHeader(profile.facts.header);
  new Page(profile);
  document.body.setAttribute("aria-busy", "false");
} catch (error) {
  say(
    "figures",
    `This page cannot be shown (${error}). If its file was cut short or changed, make it again.`,
  );
  throw error;
}
