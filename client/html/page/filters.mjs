// The choice of processes and threads.
import { byId } from "./dom.mjs";
import { counted, share } from "./words.mjs";

/**
 * @typedef {import("./data.mjs").Thread} FilteredThread
 * @typedef {{label: string, threads: number[], weight: number}} Choice
 */

const MAX_CHOICES = 1000;

/** @param {FilteredThread} thread */
export function processLabel({ comm, pid, host }) {
  return `${comm} (pid ${pid}${host && ` on ${host}`})`;
}

/** @param {FilteredThread} thread */
function threadLabel({ name, tid, host }) {
  return `${name} (tid ${tid}${host && ` on ${host}`})`;
}

/**
 * @param {number[]} items
 * @param {(item: number) => string | number} keyOf
 */
function groupsOf(items, keyOf) {
  /** @type {Map<string | number, number[]>} */
  const groups = new Map();

  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return [...groups.values()];
}

export class Filters {
  /**
   * @param {import("./data.mjs").Profile} profile
   * @param {() => void} onChange
   */
  constructor({ facts, cells }, onChange) {
    const processes = byId("process", HTMLSelectElement);

    this.all = facts.threads;
    this.weights = new Float64Array(this.all.length);
    cells.thread.forEach((thread, cell) => (this.weights[thread] += cells.weight[cell]));
    this.threadSelect = byId("thread", HTMLSelectElement);

    const choices = this.fill(processes, this.processChoices(), [...this.all.keys()]);
    this.threadChoices = this.offerThreads(choices[0].threads);
    this.threadSelect.onchange = onChange;
    processes.onchange = () => {
      this.threadChoices = this.offerThreads(choices[processes.selectedIndex].threads);
      onChange();
    };
  }

  /** 1 for each thread that is chosen. */
  chosen() {
    const flags = new Uint8Array(this.all.length);

    for (const thread of this.threadChoices[this.threadSelect.selectedIndex].threads)
      flags[thread] = 1;
    return flags;
  }

  /**
   * @param {string} label
   * @param {number[]} threads
   * @returns {Choice}
   */
  choice(label, threads) {
    return {
      label,
      threads,
      weight: threads.reduce((sum, thread) => sum + this.weights[thread], 0),
    };
  }

  /** Each process, and those of one name together. */
  processChoices() {
    return groupsOf([...this.all.keys()], (i) => this.all[i].comm).flatMap((named) => {
      const processes = groupsOf(named, (i) => this.all[i].process);
      const each = processes.map((threads) =>
        this.choice(processLabel(this.all[threads[0]]), threads),
      );
      const crowd = `${this.all[named[0]].comm} (${processes.length} processes)`;

      return processes.length > 1 ? [this.choice(crowd, named), ...each] : each;
    });
  }

  /** @param {number[]} threads */
  offerThreads(threads) {
    const choices = groupsOf(threads, (i) => this.all[i].name).flatMap((named) => {
      const each = named.map((i) => this.choice(threadLabel(this.all[i]), [i]));
      const pool = `${this.all[named[0]].name} (${counted(named.length, "thread")})`;

      return named.length > 1 ? [this.choice(pool, named), ...each] : each;
    });
    return this.fill(this.threadSelect, choices, threads);
  }

  /**
   * Offers everything, and then the heaviest choices. Returns what it offered.
   * @param {HTMLSelectElement} select
   * @param {Choice[]} choices
   * @param {number[]} threads all of theirs
   */
  fill(select, choices, threads) {
    const whole = this.choice("All", threads);
    const offered = choices.sort((a, b) => b.weight - a.weight).slice(0, MAX_CHOICES);

    select.replaceChildren(
      new Option(whole.label),
      ...offered.map(
        ({ label, weight }) => new Option(`${label} · ${share(weight, whole.weight)}`),
      ),
    );
    if (choices.length > offered.length)
      select.appendChild(
        new Option(`and ${choices.length - offered.length} lighter ones`),
      ).disabled = true;
    return [whole, ...offered];
  }
}
