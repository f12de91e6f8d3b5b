// What the page says of one profile: colours by tier, shares of the slice, and hot lines.
import { colour, swatch, tierBar } from "./colours.mjs";
import { make } from "./dom.mjs";
import { processLabel } from "./filters.mjs";
import { Slice } from "./slice.mjs";
import { nameColumns } from "./table.mjs";
import {
  amount,
  baseName,
  briefly,
  counted,
  labelsOf,
  origin,
  share,
  tierShares,
} from "./words.mjs";

const MAX_LINES = 200;

export class Single {
  /**
   * @param {import("./data.mjs").Profile} profile
   * @param {import("./slice.mjs").Filter} filter
   */
  constructor(profile, filter) {
    this.profile = profile;
    this.slice = new Slice(profile, filter);
    this.sums = this.slice.tally(profile.ownerOf, profile.owners.length);
    /** @type {Map<string, Map<number, string>>} by name, the labels of the chosen processes */
    this.processes = new Map();
    for (const thread of profile.facts.threads.filter((_, i) => filter.threads[i])) {
      const named = this.processes.get(thread.comm) ?? new Map();
      this.processes.set(thread.comm, named.set(thread.process, processLabel(thread)));
    }
  }

  /** @param {number} weight */
  figure(weight) {
    return `${share(weight, this.slice.weight)} (${amount(weight, this.profile.facts)})`;
  }

  /** @param {number} whole the weight of all the page's samples */
  summary(whole) {
    const { samples, weight } = this.slice;
    return `${counted(samples, "sample")}, ${amount(weight, this.profile.facts)}: ${share(weight, whole)} of the profile`;
  }

  legend() {
    return this.profile.facts.tiers.flatMap((name, tier) => {
      const weight = this.slice.tiers[tier];
      const item = make(
        "li",
        "",
        swatch(`tier-${name}`),
        weight ? `${name} ${share(weight, this.slice.weight)}` : name,
      );

      item.title = `${amount(weight, this.profile.facts)} in stacks whose innermost frame is ${name}`;
      return this.profile.usedTiers[tier] ? [item] : [];
    });
  }

  /** @param {import("./boxes.mjs").Box} box */
  labels(box) {
    if (!box.above) return [box.weight ? "all" : "no samples"];

    const { kind, name } = this.profile.owners[box.owner];
    if (kind !== "process") return labelsOf(this.profile.owners[box.owner]);

    const named = [...(this.processes.get(name)?.values() ?? [])];
    return [named.length === 1 ? named[0] : `${name} (${named.length} processes)`, name];
  }

  /**
   * @param {import("./boxes.mjs").Box} box
   * @returns {[string, number][]}
   */
  fills(box) {
    const parts = box.sums().tiers.map((weight, tier) => ({ weight, tier }));

    if (!box.weight) return [[colour("tier-none"), 1]];
    return parts
      .filter(({ weight }) => weight)
      .sort((a, b) => b.weight - a.weight)
      .map(({ weight, tier }) => [colour(`tier-${this.profile.tiers[tier]}`), weight / box.weight]);
  }

  /** @param {import("./boxes.mjs").Box} box */
  describe(box) {
    const { tiers, inlined, self } = box.sums();
    const parts = [
      this.figure(box.weight),
      briefly(this.labels(box)),
      box.above && origin(this.profile.owners[box.owner]),
      self && `self ${share(self, this.slice.weight)}`,
      tierShares(tiers, this.profile.tiers),
      inlined && `inlined ${share(inlined, box.weight)}`,
    ];
    return parts.filter(Boolean).join(" · ");
  }

  /** The owners that the table lists. */
  listed() {
    const { total } = this.sums;
    const owners = this.profile.owners;
    return [...owners.keys()].filter(
      (i) => total[i] && total[i] >= this.slice.threshold && owners[i].kind !== "process",
    );
  }

  /**
   * @param {string} title
   * @param {Float64Array} weights
   * @returns {import("./table.mjs").Column}
   */
  shareColumn(title, weights) {
    return {
      title,
      className: "number",
      cell: (i) => (weights[i] ? share(weights[i], this.slice.weight) : ""),
      key: (i) => weights[i],
      tip: (i) => `${weights[i].toLocaleString("en")} ${this.profile.facts.unit}`,
    };
  }

  /** @returns {import("./table.mjs").Column[]} */
  columns() {
    const { self, total, selfTiers } = this.sums;
    const { facts, tiers, owners } = this.profile;
    /** @type {import("./table.mjs").Column[]} */
    const [weight, mix] = [
      {
        title: facts.unit === "ns" ? "Time" : "Bytes",
        className: "number",
        cell: (i) => (self[i] ? amount(self[i], facts) : ""),
        key: (i) => self[i],
      },
      {
        title: "Self by tier",
        className: "mix",
        cell: (i) => tierBar(selfTiers(i), tiers),
        key: (i) => (self[i] ? tiers[selfTiers(i).indexOf(Math.max(...selfTiers(i)))] : "~"),
        tip: (i) => tierShares(selfTiers(i), tiers),
      },
    ];
    return [
      this.shareColumn("Self", self),
      weight,
      this.shareColumn("Total", total),
      ...nameColumns(owners),
      mix,
    ];
  }

  /** @param {number} owner */
  details(owner) {
    const { self, total, selfTiers } = this.sums;
    const mix = tierShares(selfTiers(owner), this.profile.tiers);
    const figures = `Total ${this.figure(total[owner])}, self ${this.figure(self[owner])}${mix && `: ${mix}`}`;

    return [
      make("p", "", figures),
      ...(this.profile.owners[owner].kind === "function" ? [this.hotLines(owner)] : []),
    ];
  }

  /** @param {number} owner */
  hotLines(owner) {
    const { ownerOf, facts, tiers } = this.profile;
    const places = [...ownerOf.keys()].filter((place) => ownerOf[place] === owner);
    const keys = new Int32Array(ownerOf.length).fill(-1);
    places.forEach((place, key) => (keys[place] = key));

    const { self, total, selfTiers } = this.slice.tally(keys, places.length);
    const lines = places
      .map((place, key) => ({
        key,
        file: facts.files[facts.places[3 * place + 1]],
        line: facts.places[3 * place + 2],
      }))
      .filter(({ key }) => total[key])
      .sort((a, b) => self[b.key] - self[a.key] || total[b.key] - total[a.key]);
    if (!lines.some(({ line }) => line)) return make("p", "", "No lines are known for it here.");

    const columns = [this.shareColumn("Self", self), this.shareColumn("Total", total)];
    const headings = [
      ...columns.map(({ title }) => make("th", "number", title)),
      make("th", "", "Hot line"),
      make("th", "number", "Tier"),
    ];
    const rows = lines.slice(0, MAX_LINES).map(({ key, file, line }) => {
      const where = make("td", "", line ? `${baseName(file)}:${line}` : "unknown");
      const shares = columns.map((column) => make("td", "number", column.cell(key)));

      where.title = file;
      return make("tr", "", ...shares, where, make("td", "", tierBar(selfTiers(key), tiers)));
    });
    const rest =
      lines.length > MAX_LINES
        ? [make("p", "", `and ${counted(lines.length - MAX_LINES, "more line")}`)]
        : [];
    return make(
      "div",
      "",
      make("table", "", make("thead", "", make("tr", "", ...headings)), make("tbody", "", ...rows)),
      ...rest,
    );
  }
}
