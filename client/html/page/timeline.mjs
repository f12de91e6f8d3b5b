// Weight over time, stacked by tier, above a lane of garbage collections. Dragging selects a range.
import { colour } from "./colours.mjs";
import { codeNode, tierOf } from "./data.mjs";
import { byId, clamp, freshContext, onKeys, say } from "./dom.mjs";
import { amount, clockTime, counted, duration } from "./words.mjs";

const BAR_BUCKETS = [1, 2, 5, 10, 25, 50, 100];
const MIN_BAR_WIDTH = 4;
const MIN_BARS = 60;
const SAMPLES_PER_BAR = 8; // with fewer, the bars would show only chance
const MIN_TICK_GAP = 110;
const AXIS_HEIGHT = 15;
const LANE_HEIGHT = 10;
const MIN_DRAG = 3;
const CLOCK_SPAN_NS = 120e9; // a longer timeline tells the time of day
const DAY_NS = 86400e9;

/**
 * The least round number of nanoseconds that is at least `ns`.
 * @param {number} ns
 */
function roundStep(ns) {
  const seconds = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30];
  const minutes = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720];
  const steps = [...seconds.map((step) => step * 1e9), ...minutes.map((step) => step * 60e9)];
  return steps.find((step) => step >= ns) ?? Math.ceil(ns / DAY_NS) * DAY_NS;
}

export class Timeline {
  /**
   * @param {import("./data.mjs").Profile} profile
   * @param {(range: [number, number] | null) => void} onSelect
   */
  constructor(profile, onSelect) {
    this.profile = profile;
    this.facts = profile.facts;
    this.onSelect = onSelect;
    this.span = this.facts.buckets * this.facts.bucketNs;
    this.samples = profile.cells.samples.reduce((sum, count) => sum + count, 0);
    /** By bucket, and then by tier. */
    this.weights = new Float64Array(this.facts.buckets * profile.tiers.length);
    /** @type {import("./data.mjs").Collection[]} */
    this.collections = [];
    /** @type {[number, number] | null} in buckets */
    this.range = null;
    /** A bucket in each of the bars at the ends of a selection. */
    this.anchor = this.cursor = 0;
    /** @type {number | null} */
    this.dragFrom = null;
    this.canvas = byId("timeline", HTMLCanvasElement);
    this.whole = byId("whole-time", HTMLButtonElement);
    byId("lane-key", HTMLElement).hidden = !this.facts.collections.length;
    this.listen();
  }

  listen() {
    const canvas = this.canvas;

    new ResizeObserver(() => this.paint()).observe(canvas);
    canvas.onfocus = canvas.onblur = () => this.paint();
    this.whole.onclick = () => this.select(null);
    canvas.onpointerdown = (event) => {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      this.dragFrom = event.offsetX;
      this.anchor = this.cursor = this.bucketAt(event.offsetX);
    };
    canvas.onpointermove = (event) => this.move(event);
    canvas.onpointerleave = () => this.summarize();
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      if (this.dragFrom === null) return;
      const dragged = Math.abs(event.offsetX - this.dragFrom) >= MIN_DRAG;
      this.dragFrom = null;
      this.select(dragged && event.type === "pointerup" ? this.between() : null);
    };
    onKeys(canvas, {
      ArrowLeft: (event) => this.step(this.cursor - this.barBuckets(), event.shiftKey),
      ArrowRight: (event) => this.step(this.cursor + this.barBuckets(), event.shiftKey),
      Home: (event) => this.step(0, event.shiftKey),
      End: (event) => this.step(this.facts.buckets, event.shiftKey),
      Escape: () => this.select(null),
    });
  }

  /** @param {Uint8Array} threads 1 for each that counts */
  show(threads) {
    const { cells, site, tiers } = this.profile;
    const subjects = new Set(
      this.facts.threads.filter((_, i) => threads[i]).map((each) => each.subject),
    );
    const all = threads.every(Boolean);

    this.weights.fill(0);
    for (let cell = 0; cell < cells.node.length; cell++) {
      if (!threads[cells.thread[cell]]) continue;
      const tier = tierOf(site[codeNode(this.profile, cells.node[cell])]);
      this.weights[cells.bucket[cell] * tiers.length + tier] += cells.weight[cell];
    }
    this.collections = this.facts.collections.filter(
      ([, , subject]) => all || subjects.has(subject),
    );
    this.summarize();
    this.paint();
  }

  barBuckets() {
    const wanted = Math.max(MIN_BARS, this.samples / SAMPLES_PER_BAR);
    const bars = Math.min(this.canvas.clientWidth / MIN_BAR_WIDTH, wanted);
    return BAR_BUCKETS.find((size) => size * bars >= this.facts.buckets) ?? this.facts.buckets;
  }

  /** @param {number} x */
  bucketAt(x) {
    return clamp(
      Math.floor((x / this.canvas.clientWidth) * this.facts.buckets),
      0,
      this.facts.buckets - 1,
    );
  }

  /**
   * The whole bars from one bucket to another.
   * @returns {[number, number]}
   */
  between(one = this.anchor, other = this.cursor) {
    const size = this.barBuckets();
    const [first, last] = [Math.min(one, other), Math.max(one, other)];
    return [first - (first % size), Math.min(last - (last % size) + size, this.facts.buckets)];
  }

  /** @param {[number, number] | null} range */
  select(range) {
    const changed = range !== this.range;

    this.range = range;
    this.whole.disabled = !range;
    this.summarize();
    this.paint();
    if (changed) this.onSelect(range);
  }

  /**
   * @param {number} bucket
   * @param {boolean} extending
   */
  step(bucket, extending) {
    this.cursor = clamp(bucket, 0, this.facts.buckets - 1);
    if (extending) return this.select(this.between());
    this.anchor = this.cursor;
    say("moment", this.describe(this.between()));
    this.paint();
  }

  /** @param {PointerEvent} event */
  move({ offsetX, offsetY }) {
    const bucket = this.bucketAt(offsetX);

    if (this.dragFrom !== null) {
      this.cursor = bucket;
      say("moment", this.describe(this.between()));
      return this.paint();
    }
    const inLane = offsetY >= this.canvas.clientHeight - AXIS_HEIGHT - LANE_HEIGHT;
    say(
      "moment",
      (inLane && this.describeCollection(offsetX)) || this.describe(this.between(bucket, bucket)),
    );
  }

  summarize() {
    const hint = this.range ? "" : " · drag to select a range";
    say("moment", this.describe(this.range ?? [0, this.facts.buckets]) + hint);
  }

  /** @param {number} ns from the start */
  timeAt(ns) {
    if (this.span > CLOCK_SPAN_NS)
      return clockTime(this.facts.startMs + ns / 1e6, this.span > DAY_NS);
    return `${Number((ns / 1e9).toFixed(3))} s`;
  }

  /**
   * @param {[number, number]} range
   * @returns {number[]} by tier
   */
  sum([first, end]) {
    const sums = this.profile.tiers.map(() => 0);

    for (let i = first * sums.length; i < end * sums.length; i++)
      sums[i % sums.length] += this.weights[i];
    return sums;
  }

  /** @param {[number, number]} range */
  describe(range) {
    const [from, until] = range.map((bucket) => bucket * this.facts.bucketNs);
    const weight = this.sum(range).reduce((sum, part) => sum + part);
    const begun = this.collections.filter(([start]) => start >= from && start < until);
    const pauses = begun.filter(([, , , concurrent]) => !concurrent);
    const parts = [
      `${this.timeAt(from)} to ${this.timeAt(until)}: ${amount(weight, this.facts)} of ${this.facts.noun}`,
    ];

    if (pauses.length)
      parts.push(
        `${counted(pauses.length, "GC pause")}, ${duration(pauses.reduce((sum, [, ns]) => sum + ns, 0))}`,
      );
    if (begun.length > pauses.length)
      parts.push(counted(begun.length - pauses.length, "concurrent collection"));
    return parts.join(" · ");
  }

  /**
   * The longest pause near a point of the lane, or else a concurrent collection.
   * @param {number} x
   */
  describeCollection(x) {
    const [from, until] = [x - MIN_DRAG, x + MIN_DRAG].map(
      (edge) => (edge / this.canvas.clientWidth) * this.span,
    );
    const near = this.collections.filter(([start, ns]) => start <= until && start + ns >= from);
    if (!near.length) return "";

    const [start, ns, , concurrent, kind, cause, trigger] = near.sort(
      (a, b) => +a[3] - +b[3] || b[1] - a[1],
    )[0];
    const what = `${kind}: ${concurrent ? "concurrent for" : "paused for"} ${duration(ns)} at ${this.timeAt(start)}`;
    return [what, cause, trigger && `set off by ${trigger}`].filter(Boolean).join(" · ");
  }

  /** @param {number} perNs weight */
  describeRate(perNs) {
    if (this.facts.unit === "bytes") return `${amount(perNs * 1e9, this.facts)}/s`;
    return `${Number(perNs.toPrecision(2))} ${this.facts.measure === "cpu" ? "CPUs" : "threads"}`;
  }

  paint() {
    const context = freshContext(this.canvas);
    const { clientWidth, clientHeight } = this.canvas;
    const foot = clientHeight - AXIS_HEIGHT;
    const range =
      this.dragFrom !== null && this.cursor !== this.anchor ? this.between() : this.range;
    /** @param {number} bucket */
    const xOf = (bucket) => (bucket / this.facts.buckets) * clientWidth;

    if (!this.facts.buckets) return;
    context.font = "11px system-ui, sans-serif";
    this.paintBars(context, foot - (this.facts.collections.length ? LANE_HEIGHT : 0));
    this.paintLane(context, foot - LANE_HEIGHT + 2);
    this.paintAxis(context, foot);
    context.strokeStyle = colour("accent");
    if (this.canvas.matches(":focus-visible")) {
      const [left, right] = this.between(this.cursor).map(xOf);
      context.strokeRect(left, 0.5, right - left, foot);
    }
    if (!range) return;

    const [left, right] = range.map(xOf);
    context.fillStyle = colour("panel");
    context.globalAlpha = 0.7;
    context.fillRect(0, 0, left, foot);
    context.fillRect(right, 0, clientWidth - right, foot);
    context.globalAlpha = 1;
    context.strokeRect(left + 0.5, 0.5, right - left - 1, foot);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} height
   */
  paintBars(context, height) {
    const scale = this.canvas.clientWidth / this.facts.buckets;
    const bars = [];

    for (let first = 0; first < this.facts.buckets; first += this.barBuckets()) {
      const range = this.between(first, first);
      // The last bar may be short, but its samples stand for no less time.
      const rates = this.sum(range).map(
        (weight) => weight / (this.barBuckets() * this.facts.bucketNs),
      );
      bars.push({ left: Math.round(first * scale), right: Math.round(range[1] * scale), rates });
    }

    const peak = Math.max(...bars.map(({ rates }) => rates.reduce((sum, rate) => sum + rate)));
    say("peak", `peak ${this.describeRate(peak)}`);
    if (!peak) return;
    for (const { left, right, rates } of bars) {
      let y = height;

      rates.forEach((rate, tier) => {
        context.fillStyle = colour(`tier-${this.profile.tiers[tier]}`);
        y -= (rate / peak) * height;
        context.fillRect(left, y, Math.max(right - left - 1, 1), (rate / peak) * height);
      });
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} y
   */
  paintLane(context, y) {
    const scale = this.canvas.clientWidth / this.span;

    context.fillStyle = colour("pause");
    for (const [start, ns, , concurrent] of this.collections)
      context.fillRect(
        start * scale,
        concurrent ? y + 3 : y,
        Math.max(ns * scale, 1),
        concurrent ? 1 : 7,
      );
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} y
   */
  paintAxis(context, y) {
    const width = this.canvas.clientWidth;
    const step = roundStep((this.span * MIN_TICK_GAP * (this.span > DAY_NS ? 1.5 : 1)) / width);
    const localMs = this.facts.startMs - new Date(this.facts.startMs).getTimezoneOffset() * 60e3;
    const first = this.span > CLOCK_SPAN_NS ? step - (localMs % (step / 1e6)) * 1e6 : 0;

    for (let ns = first; ns < this.span; ns += step) {
      const x = Math.round((ns / this.span) * width);

      context.fillStyle = colour("faint");
      context.fillRect(x, y, 1, 5);
      if (x + context.measureText(this.timeAt(ns)).width + 4 < width)
        context.fillText(this.timeAt(ns), x + 4, y + 9);
    }
    context.fillStyle = colour("rule");
    context.fillRect(0, y, width, 1);
  }
}
