// The samples that pass the filters, summed so that any node's weight is one subtraction.
import { PLACE_SHIFT, codeNode, tierOf } from "./data.mjs";

/**
 * @typedef {object} Filter
 * @property {Uint8Array} threads 1 for each that counts
 * @property {[number, number] | null} range the first bucket, and the one after the last
 *
 * @typedef {ReturnType<Slice["tally"]>} Tally
 */

export class Slice {
  /**
   * @param {import("./data.mjs").Profile} profile
   * @param {Filter} filter
   */
  constructor(profile, filter) {
    const { node, thread, bucket, weight, samples } = profile.cells;
    const [first, end] = filter.range ?? [0, Infinity];
    /** The self weight of all the nodes before each. */
    const before = new Float64Array(profile.site.length + 1);

    this.profile = profile;
    this.before = before;
    this.samples = 0;
    this.tiers = new Float64Array(profile.tiers.length);
    for (let cell = 0; cell < node.length; cell++) {
      if (!filter.threads[thread[cell]] || bucket[cell] < first || bucket[cell] >= end) continue;
      before[node[cell] + 1] += weight[cell];
      this.samples += samples[cell];
      this.tiers[tierOf(profile.site[codeNode(profile, node[cell])])] += weight[cell];
    }
    for (let i = 1; i < before.length; i++) before[i] += before[i - 1];
    this.weight = this.total(0);
    this.threshold = (this.weight * profile.facts.threshold) / 100;
  }

  /** @param {number} node */
  self(node) {
    return this.before[node + 1] - this.before[node];
  }

  /** @param {number} node */
  total(node) {
    return this.before[this.profile.end[node]] - this.before[node];
  }

  /**
   * Sums places by key. A stack adds to a key's total once, however often it passes through it.
   * @param {Int32Array} keys by place; -1 leaves it out
   * @param {number} count of keys
   */
  tally(keys, count) {
    const { site, end, parent, isClass } = this.profile;
    const tierCount = this.tiers.length;
    const [self, total] = [new Float64Array(count), new Float64Array(count)];
    const tiers = new Float64Array(count * tierCount);
    const coveredUntil = new Uint32Array(count);

    for (let node = 1; node < site.length; ) {
      const weight = this.total(node);
      if (!weight) {
        node = end[node];
        continue;
      }

      const place = site[node] >>> PLACE_SHIFT;
      if (keys[place] >= 0 && node >= coveredUntil[keys[place]]) {
        total[keys[place]] += weight;
        coveredUntil[keys[place]] = end[node];
      }

      const own = this.self(node);
      const ran = own && site[isClass[place] ? parent[node] : node];
      if (own && keys[ran >>> PLACE_SHIFT] >= 0) {
        self[keys[ran >>> PLACE_SHIFT]] += own;
        tiers[keys[ran >>> PLACE_SHIFT] * tierCount + tierOf(ran)] += own;
      }
      node++;
    }
    /** @param {number} key */
    const selfTiers = (key) => tiers.subarray(key * tierCount, (key + 1) * tierCount);
    return { self, total, selfTiers };
  }

  /**
   * The owners on the way to the heaviest call of one.
   * @param {number} owner
   */
  heaviestPath(owner) {
    const { site, parent, ownerOf } = this.profile;
    const path = [];
    let [heaviest, most] = [0, 0];

    for (let node = 1; node < site.length; node++)
      if (ownerOf[site[node] >>> PLACE_SHIFT] === owner && this.total(node) > most)
        [heaviest, most] = [node, this.total(node)];
    for (let node = heaviest; node; node = parent[node])
      path.push(ownerOf[site[node] >>> PLACE_SHIFT]);
    return path.reverse();
  }
}
