// The boxes of a flame graph. One stands for all the nodes of an owner, whatever their tier and
// line, and its children are worked out when they are first wanted: what is not drawn costs nothing.
import { PLACE_SHIFT, tierOf } from "./data.mjs";

export class Box {
  /**
   * @param {import("./slice.mjs").Slice} slice
   * @param {boolean} inverted
   * @param {Box | null} above
   * @param {number} owner
   */
  constructor(slice, inverted, above = null, owner = -1) {
    this.slice = slice;
    this.inverted = inverted;
    this.above = above;
    this.owner = owner;
    /** @type {number} */
    this.depth = above ? above.depth + 1 : 0;
    this.weight = above ? 0 : slice.weight;
    /** Pairs of a node, and the part of its weight that is here. */
    this.members = above ? [] : [0, slice.weight];
    /** @type {Box[] | null} */
    this.known = null;
    /** @type {{tiers: number[], inlined: number, self: number} | null} */
    this.summed = null;
  }

  /**
   * The heaviest comes first.
   * @returns {Box[]}
   */
  children() {
    if (this.known) return this.known;

    const { site, ownerOf, facts } = this.slice.profile;
    /** @type {Map<number, Box>} */
    const byOwner = new Map();
    /** @type {(node: number, weight: number) => void} */
    const add = (node, weight) => {
      const owner = ownerOf[site[node] >>> PLACE_SHIFT];
      let child = byOwner.get(owner);

      if (!child) byOwner.set(owner, (child = new Box(this.slice, this.inverted, this, owner)));
      child.members.push(node, weight);
      child.weight += weight;
    };

    if (!this.inverted && this.depth <= facts.depth) this.visitCallees(add);
    else if (this.inverted && !this.above) this.visitInnermost(add);
    else if (this.inverted && this.depth < facts.depth) this.visitCallers(add);
    this.known = [...byOwner.values()].filter((child) => child.weight >= this.slice.threshold);
    return this.known.sort((a, b) => b.weight - a.weight || a.owner - b.owner);
  }

  /** @param {(node: number, weight: number) => void} visit */
  visitCallees(visit) {
    const { members, slice } = this;
    const end = slice.profile.end;

    for (let i = 0; i < members.length; i += 2)
      for (let node = members[i] + 1; node < end[members[i]]; node = end[node])
        if (slice.total(node)) visit(node, slice.total(node));
  }

  /** @param {(node: number, weight: number) => void} visit */
  visitInnermost(visit) {
    const nodes = this.slice.profile.cells.node;

    for (let cell = 0; cell < nodes.length; cell++)
      if ((!cell || nodes[cell] !== nodes[cell - 1]) && this.slice.self(nodes[cell]))
        visit(nodes[cell], this.slice.self(nodes[cell]));
  }

  /** @param {(node: number, weight: number) => void} visit */
  visitCallers(visit) {
    const parent = this.slice.profile.parent;

    for (let i = 0; i < this.members.length; i += 2)
      if (parent[this.members[i]]) visit(parent[this.members[i]], this.members[i + 1]);
  }

  /** Its weight in each tier, the part in which it was inlined, and the part that ends in it. */
  sums() {
    if (this.summed) return this.summed;

    const { site, tiers } = this.slice.profile;
    const sums = { tiers: tiers.map(() => 0), inlined: 0, self: 0 };
    for (let i = 0; i < this.members.length; i += 2) {
      const [node, weight] = [this.members[i], this.members[i + 1]];

      sums.tiers[tierOf(site[node])] += weight;
      sums.inlined += site[node] & 1 ? weight : 0;
      sums.self += this.inverted ? 0 : this.slice.self(node);
    }
    return (this.summed = sums);
  }

  /** The boxes from the root down to this. */
  lineage() {
    const boxes = [];

    for (let box = /** @type {Box | null} */ (this); box; box = box.above) boxes.push(box);
    return boxes.reverse();
  }

  path() {
    return this.lineage()
      .slice(1)
      .map((box) => box.owner);
  }

  /**
   * Goes as far down a path of owners as there are boxes.
   * @param {number[]} path
   */
  follow(path) {
    /** @type {Box} */
    let box = this;

    for (const owner of path) {
      const next = box.children().find((child) => child.owner === owner);
      if (!next) break;
      box = next;
    }
    return box;
  }
}
