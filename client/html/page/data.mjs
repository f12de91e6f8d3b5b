// Reads what page.c wrote. Nodes are numbered depth first, so a node's subtree is a run of numbers.
import { byId } from "./dom.mjs";

/**
 * @typedef {object} Thread
 * @property {string} name
 * @property {number} tid
 * @property {number} process tells its process from the others
 * @property {string} comm
 * @property {number} pid
 * @property {string} host if there are several
 * @property {number} subject what the collections of its process have
 *
 * @typedef {[start: number, duration: number, subject: number, concurrent: boolean, kind: string,
 *   cause: string, trigger: string]} Collection in nanoseconds from the first bucket
 *
 * @typedef {[baseline: number, current: number, noise: number, verdict: number]} Amount
 * @typedef {[self: Amount, total: Amount, place: number, former: number, match: string]} Change
 * @typedef {{nodes: Change[], rows: Change[]}} Compared nodes from 1; rows from the most notable
 *
 * @typedef {object} Facts
 * @property {string[]} header the title, and the lines below it
 * @property {string} measure
 * @property {string} noun
 * @property {"ns" | "bytes"} unit
 * @property {string[]} tiers
 * @property {boolean} inverted
 * @property {number} threshold in percent
 * @property {number} depth
 * @property {number} nodes
 * @property {number} calls
 * @property {number} cells
 * @property {number} startMs
 * @property {number} bucketNs
 * @property {number} buckets
 * @property {Thread[]} threads
 * @property {Collection[]} collections
 * @property {Compared} [compared] if it is a comparison
 * @property {string[]} files
 * @property {number[]} places an owner, a file and a line for each
 * @property {[string, string, number, string, number, number, boolean, string, string][]} owners
 *
 * @typedef {object} Owner
 * @property {string} kind
 * @property {string} name
 * @property {string} shortName
 * @property {string} fullName
 * @property {boolean} folds all that it calls is counted as its own
 * @property {string} file its script, or else its module
 * @property {string} reason why it has no name
 * @property {number} line
 * @property {number} column
 *
 * @typedef {Awaited<ReturnType<typeof loadProfile>>} Profile
 */

// A site is a place, a tier, and a bit for being inlined.
export const PLACE_SHIFT = 5;

/** @param {number} site */
export function tierOf(site) {
  return (site >> 1) & 15;
}

/** @param {string} name */
async function readBlock(name) {
  const block = byId(`data-${name}`, HTMLScriptElement);
  const text = atob(block.text);
  const bytes = new Uint8Array(text.length);

  block.remove();
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * Fills `column` with numbers of seven bits a byte.
 * @template {Uint32Array | Float64Array} T
 * @param {string} name
 * @param {T} column
 * @param {number} first
 */
async function readColumn(name, column, first = 0) {
  const bytes = await readBlock(name);
  decodeNumbers(bytes, column, first);
  return column;
}

/**
 * @param {Uint8Array} bytes
 * @param {Uint32Array | Float64Array} column
 * @param {number} index
 */
function decodeNumbers(bytes, column, index) {
  for (let at = 0; at < bytes.length; index++) {
    let byte = bytes[at++];
    let number = byte & 127;

    for (let scale = 128; byte > 127; scale *= 128) {
      byte = bytes[at++];
      number += (byte & 127) * scale;
    }
    column[index] = number;
  }
}

/**
 * Turns `rises` into parents, and returns where each subtree ends.
 * @param {Uint32Array} rises
 */
function linkNodes(rises) {
  const ends = new Uint32Array(rises.length).fill(rises.length);

  for (let node = 1; node < rises.length; node++) {
    let above = node - 1;

    for (let rise = rises[node]; rise > 0; rise--) {
      ends[above] = node;
      above = rises[above];
    }
    rises[node] = above;
  }
  return ends;
}

/**
 * Turns `calls` into sites.
 * @param {Uint32Array} calls
 * @param {Uint32Array} parent
 * @param {Uint32Array} callers
 * @param {Uint32Array} callees
 * @param {number} places
 */
function findSites(calls, parent, callers, callees, places) {
  const starts = new Uint32Array(places + 1);
  const byCaller = new Uint32Array(callees.length);

  for (const caller of callers) starts[caller]++;
  for (let i = 1; i < starts.length; i++) starts[i] += starts[i - 1];
  for (let i = callers.length - 1; i >= 0; i--) byCaller[--starts[callers[i]]] = callees[i];
  for (let node = 1; node < calls.length; node++) {
    const caller = parent[node] && (calls[parent[node]] >>> PLACE_SHIFT) + 1;
    calls[node] = byCaller[starts[caller] + calls[node] - 1];
  }
}

/** @param {number} count */
async function readCells(count) {
  const [node, thread, bucket, weight, samples] = await Promise.all([
    readColumn("step", new Uint32Array(count)),
    readColumn("thread", new Uint32Array(count)),
    readColumn("bucket", new Uint32Array(count)),
    readColumn("weight", new Float64Array(count)),
    readColumn("count", new Float64Array(count)),
  ]);

  for (let cell = 1; cell < count; cell++) node[cell] += node[cell - 1];
  return { node, thread, bucket, weight, samples };
}

export async function loadProfile() {
  /** @type {Facts} */
  const facts = JSON.parse(new TextDecoder().decode(await readBlock("facts")));
  const [parent, site, callers, callees, cells] = await Promise.all([
    readColumn("rise", new Uint32Array(facts.nodes), 1),
    readColumn("call", new Uint32Array(facts.nodes), 1),
    readColumn("caller", new Uint32Array(facts.calls)),
    readColumn("site", new Uint32Array(facts.calls)),
    readCells(facts.cells),
  ]);
  /** @type {Owner[]} */
  const owners = facts.owners.map(
    ([kind, name, file, reason, line, column, folds, short, full]) => {
      const names = { name, shortName: short || name, fullName: full || name };
      return { kind, ...names, file: facts.files[file], reason, line, column, folds };
    },
  );
  const ownerOf = new Int32Array(facts.places.length / 3).map(
    (_, place) => facts.places[3 * place],
  );
  const isClass = Uint8Array.from(ownerOf, (owner) => Number(owners[owner].kind === "class"));
  const tiers = [...facts.tiers, "none"];
  const usedTiers = new Uint8Array(tiers.length);
  const end = linkNodes(parent);

  findSites(site, parent, callers, callees, ownerOf.length);
  site[0] = facts.tiers.length << 1;
  for (const each of callees) usedTiers[tierOf(each)] = 1;
  return { facts, tiers, usedTiers, owners, ownerOf, isClass, site, parent, end, cells };
}

/**
 * The node of the code that ran. An allocation's stack goes on to its class.
 * @param {Profile} profile
 * @param {number} node
 */
export function codeNode(profile, node) {
  return profile.isClass[profile.site[node] >>> PLACE_SHIFT] ? profile.parent[node] : node;
}
