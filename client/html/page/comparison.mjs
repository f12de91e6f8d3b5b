// What the page says of a comparison: red for more, blue for less, and grey within sampling noise.
import { colour, swatch } from "./colours.mjs";
import { make } from "./dom.mjs";
import { Slice } from "./slice.mjs";
import { nameColumns } from "./table.mjs";
import { amount, briefly, labelsOf, origin } from "./words.mjs";

/** @typedef {import("./data.mjs").Amount} Compare */

const VERDICTS = ["noise", "more", "less"];
const CALLER_OPACITY = "60"; // in hex: of a box that changed only through what it calls

/**
 * "+12.5%", after a "~" if that is within noise.
 * @param {Compare} compare
 */
function ratioText([baseline, current, , verdict]) {
  const mark = verdict ? "" : "~ ";
  const ratio = current / baseline - 1;

  if (!baseline || !current) return baseline || current ? mark + (current ? "new" : "gone") : "";
  if (ratio >= 10) return `${mark}×${(ratio + 1).toFixed(0)}`;
  return `${mark}${ratio < 0 ? "−" : "+"}${Math.abs(100 * ratio).toFixed(ratio < 1 ? 1 : 0)}%`;
}

export class Comparison {
  /**
   * @param {import("./data.mjs").Profile} profile
   * @param {import("./data.mjs").Compared} compared
   */
  constructor(profile, compared) {
    this.profile = profile;
    this.nodes = compared.nodes;
    this.slice = new Slice(profile, { threads: Uint8Array.of(1), range: null });
    this.rows = new Map(
      compared.rows.map((change, rank) => [profile.ownerOf[change[2]], { change, rank }]),
    );
  }

  summary() {
    return "";
  }

  legend() {
    const pale = swatch("more");

    pale.style.opacity = String(parseInt(CALLER_OPACITY, 16) / 255);
    return [
      make("li", "", swatch("more"), "more"),
      make("li", "", swatch("less"), "less"),
      make("li", "", pale, "pale: in what it calls"),
      make("li", "", swatch("tier-none"), "within sampling noise"),
    ];
  }

  /** @param {import("./boxes.mjs").Box} box */
  labels(box) {
    if (!box.above) return ["all"];

    const [self, total] = this.nodes[box.members[0] - 1];
    const labels = labelsOf(this.profile.owners[box.owner]);
    const change = total[3] ? ratioText(total) : self[3] && `self ${ratioText(self)}`;
    return change ? [...labels.map((label) => `${label}  ${change}`), ...labels] : labels;
  }

  /**
   * @param {import("./boxes.mjs").Box} box
   * @returns {[string, number][]}
   */
  fills(box) {
    const [self, total] = this.nodes[box.members[0] - 1] ?? [];

    if (self?.[3]) return [[colour(VERDICTS[self[3]]), 1]];
    return [[total?.[3] ? colour(VERDICTS[total[3]]) + CALLER_OPACITY : colour("tier-none"), 1]];
  }

  /** @param {Compare} compare */
  figures(compare) {
    const [baseline, current, noise] = compare.map((weight) => amount(weight, this.profile.facts));
    return compare[0] || compare[1]
      ? `${baseline} → ${current} (${ratioText(compare)}, noise ±${noise})`
      : "none";
  }

  /** @param {import("./boxes.mjs").Box} box */
  describe(box) {
    if (!box.above)
      return "A box is as wide as the mean of its two sides. The baseline's figures are scaled.";

    const [self, total] = this.nodes[box.members[0] - 1];
    const owner = this.profile.owners[box.owner];
    const parts = [
      briefly(labelsOf(owner)),
      origin(owner),
      `total ${this.figures(total)}`,
      `self ${this.figures(self)}`,
    ];
    return parts.filter(Boolean).join(" · ");
  }

  listed() {
    return [...this.rows.keys()].filter((owner) => this.profile.owners[owner].kind !== "process");
  }

  /** @returns {import("./table.mjs").Column[]} */
  columns() {
    /** @param {number} owner one that is listed */
    const row = (owner) =>
      /** @type {{change: import("./data.mjs").Change, rank: number}} */ (this.rows.get(owner));
    /** @type {(title: string, part: 0 | 1, key: (owner: number) => number) => import("./table.mjs").Column} */
    const ratio = (title, part, key) => ({
      title,
      className: "change",
      cell: (i) => make("span", VERDICTS[row(i).change[part][3]], ratioText(row(i).change[part])),
      tip: (i) => this.figures(row(i).change[part]),
      key,
    });
    /** @type {(title: string, side: number) => import("./table.mjs").Column} */
    const weight = (title, side) => ({
      title,
      className: "change",
      cell: (i) =>
        row(i).change[0][side] ? amount(row(i).change[0][side], this.profile.facts) : "",
      key: (i) => row(i).change[0][side],
    });

    return [
      ratio("Self", 0, (i) => -row(i).rank),
      weight("Baseline", 0),
      weight("Now", 1),
      ratio("Total", 1, (i) => row(i).change[1][1] - row(i).change[1][0]),
      ...nameColumns(this.profile.owners),
    ];
  }

  /** @param {number} owner */
  details(owner) {
    const row = this.rows.get(owner);
    if (!row) return [];

    const [self, total, , formerPlace, match] = row.change;
    const former = this.profile.owners[this.profile.ownerOf[formerPlace]];
    const lines = [
      "Over all of its calls:",
      `Self ${this.figures(self)}`,
      `Total ${this.figures(total)}`,
      match === "moved" &&
        `In the baseline it is ${former.name}, at ${origin(former, former.file)}`,
      match === "unsure" && "The other side has several functions that may be this one.",
    ];
    return lines.flatMap((line) => (line ? [make("p", "", line)] : []));
  }
}
