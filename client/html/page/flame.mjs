// Draws a flame graph, root at the top, and moves through it. Only the rows in view are laid out.
import { colour } from "./colours.mjs";
import { byId, clamp, freshContext, onKeys, say } from "./dom.mjs";

/**
 * @typedef {import("./boxes.mjs").Box} FlameBox
 * @typedef {{box: FlameBox, x: number, width: number}} Placed
 *
 * @typedef {object} Look what a kind of page makes of a box
 * @property {(box: FlameBox) => string[]} labels from the longest
 * @property {(box: FlameBox) => string} describe
 * @property {(box: FlameBox) => [string, number][]} fills colours and their shares, the main first
 */

const ROW_HEIGHT = 18;
const ROWS_AHEAD = 24;
const MIN_BOX_WIDTH = 1;
const MIN_LABEL_WIDTH = 34;
const STRIP_HEIGHT = 4;
const REVEALED_PART = 12; // a box that was looked for gets at least one such part of the width

/**
 * The first label that fits, or else the start of the last.
 * @param {CanvasRenderingContext2D} context
 * @param {string[]} labels
 * @param {number} width
 */
function fitLabel(context, labels, width) {
  const last = labels[labels.length - 1];
  let fitted = labels.find((label) => context.measureText(label).width <= width) ?? last;

  for (let length = last.length, needed; (needed = context.measureText(fitted).width) > width; ) {
    length = Math.min(length - 1, Math.floor((length * width) / needed));
    fitted = length > 1 ? `${last.slice(0, length)}…` : "";
  }
  return fitted;
}

export class Flame {
  /**
   * @param {Look} look
   * @param {FlameBox} root
   * @param {(owner: number) => void} onChoose
   */
  constructor(look, root, onChoose) {
    this.look = look;
    this.onChoose = onChoose;
    this.root = this.zoomed = this.cursor = root;
    /** @type {Placed[][]} */
    this.rows = [];
    /** @type {{depth: number, x: number, width: number, count: number}[]} */
    this.crowds = [];
    /** @type {Uint8Array | null} by owner */
    this.matches = null;
    this.chosen = -1;
    this.canvas = byId("flame", HTMLCanvasElement);
    this.scroller = byId("flame-scroll", HTMLElement);
    this.unzoom = byId("unzoom", HTMLButtonElement);
    this.listen();
  }

  listen() {
    const { canvas, scroller } = this;

    this.unzoom.onclick = () => this.zoomOut();
    scroller.onscroll = scroller.onfocus = scroller.onblur = () => this.paint();
    new ResizeObserver(() => this.paint()).observe(scroller);
    canvas.onpointerleave = () => this.point(this.cursor);
    canvas.onpointermove = (event) => {
      canvas.style.cursor = this.boxAt(event) ? "pointer" : "";
      this.point(this.boxAt(event) ?? this.cursor);
    };
    canvas.onclick = (event) => this.open(this.boxAt(event));
    onKeys(scroller, {
      ArrowUp: () => this.moveTo(this.cursor.above),
      ArrowDown: () => this.moveTo(this.towardsZoomed() ?? this.cursor.children()[0]),
      ArrowLeft: () => this.moveAlong(-1),
      ArrowRight: () => this.moveAlong(1),
      Home: () => this.moveTo(this.root),
      Enter: () => this.open(this.cursor),
      " ": () => this.open(this.cursor),
      Escape: () => this.zoomOut(),
    });
  }

  /**
   * Keeps the zoom, as far as the new graph has the same boxes.
   * @param {FlameBox} root
   */
  show(root) {
    const same = root.inverted === this.root.inverted;

    this.root = root;
    this.zoomed = root.follow(same ? this.zoomed.path() : []);
    if (!same) this.scroller.scrollTop = 0;
    this.point((this.cursor = this.zoomed));
    this.paint();
  }

  /**
   * Brings the end of a path into view, with enough zoom to read it.
   * @param {number[]} path of owners
   */
  reveal(path) {
    const box = this.root.follow(path);
    const most = box.weight * REVEALED_PART;

    if (!box.lineage().includes(this.zoomed) || this.zoomed.weight > most)
      this.zoomed = box.lineage().find(({ weight }) => weight <= most) ?? box;
    this.moveTo(box, 5);
  }

  /** @param {MouseEvent} event */
  boxAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW_HEIGHT)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.box;
  }

  /** @param {FlameBox} box */
  point(box) {
    say("pointed", this.look.describe(box));
  }

  /** @param {FlameBox | undefined} box */
  open(box) {
    if (!box) return;
    this.zoomed = this.cursor = box;
    this.point(box);
    this.onChoose(box.owner);
  }

  zoomOut() {
    this.zoomed = this.root;
    this.paint();
  }

  towardsZoomed() {
    return this.zoomed.lineage().find((box) => box.above === this.cursor);
  }

  /** @param {number} step */
  moveAlong(step) {
    const siblings = this.cursor.above?.children() ?? [];
    const row = this.rows[this.cursor.depth]?.map(({ box }) => box) ?? [];
    const next = row.includes(this.cursor) ? row[row.indexOf(this.cursor) + step] : undefined;

    this.moveTo(siblings[siblings.indexOf(this.cursor) + step] ?? next);
  }

  /**
   * @param {FlameBox | null | undefined} box
   * @param {number} margin the rows to show around it
   */
  moveTo(box, margin = 1) {
    if (!box) return;
    if (!box.lineage().includes(this.zoomed) && !this.zoomed.lineage().includes(box))
      this.zoomed = box;
    this.point((this.cursor = box));

    const { scrollTop, clientHeight } = this.scroller;
    const highest = Math.ceil(box.depth + 1 + margin - clientHeight / ROW_HEIGHT);
    const top = clamp(
      scrollTop,
      Math.min(highest, box.depth) * ROW_HEIGHT,
      (box.depth - margin) * ROW_HEIGHT,
    );
    this.layOut(top);
    this.scroller.scrollTop = top;
    this.paint();
  }

  /** @param {number} top how far it is scrolled */
  layOut(top) {
    const { clientWidth, clientHeight } = this.scroller;
    const wanted = Math.ceil((top + clientHeight) / ROW_HEIGHT) + ROWS_AHEAD;
    const rows = this.zoomed.lineage().map((box) => [{ box, x: 0, width: clientWidth }]);

    this.crowds = [];
    while (rows.length < wanted) {
      const row = rows[rows.length - 1].flatMap((above) => this.placeChildren(above));
      if (!row.length) break;
      rows.push(row);
    }
    this.rows = rows;
    this.canvas.style.height = `${clientHeight}px`;
    byId("flame-extent", HTMLElement).style.height = `${rows.length * ROW_HEIGHT}px`;
  }

  /**
   * Those too narrow to draw become a crowd, since a gap would read as self time.
   * @param {Placed} above
   */
  placeChildren({ box: above, x, width }) {
    const scale = width / above.weight;
    const row = [];
    const crowd = { depth: above.depth + 1, x, width: 0, count: 0 };

    for (const box of above.children()) {
      if (box.weight * scale >= MIN_BOX_WIDTH) {
        row.push({ box, x: crowd.x, width: box.weight * scale });
        crowd.x += box.weight * scale;
      } else {
        crowd.width += box.weight * scale;
        crowd.count++;
      }
    }
    if (crowd.width >= MIN_BOX_WIDTH) this.crowds.push(crowd);
    return row;
  }

  /** @param {CanvasRenderingContext2D} context */
  paintCrowds(context) {
    const { scrollTop } = this.scroller;

    for (const { depth, x, width, count } of this.crowds) {
      const y = depth * ROW_HEIGHT - scrollTop;

      context.fillStyle = colour("dimmed");
      context.fillRect(x, y, width, ROW_HEIGHT - 1);
      if (width < MIN_LABEL_WIDTH) continue;
      context.fillStyle = colour("faint");
      context.fillText(
        fitLabel(context, [`${count} narrower`, ""], width - 8),
        x + 4,
        y + ROW_HEIGHT / 2,
      );
    }
  }

  paint() {
    this.layOut(this.scroller.scrollTop);

    const context = freshContext(this.canvas);
    const { scrollTop, clientHeight } = this.scroller;
    const focused = this.scroller.matches(":focus-visible");
    const visible = this.rows.slice(
      scrollTop / ROW_HEIGHT,
      (scrollTop + clientHeight) / ROW_HEIGHT + 1,
    );

    this.unzoom.disabled = this.zoomed === this.root;
    this.paintCrowds(context);
    for (const placed of visible.flat()) {
      const { box, x, width } = placed;
      const y = box.depth * ROW_HEIGHT - scrollTop;
      const pointed = focused && box === this.cursor;

      this.paintBox(context, placed, y);
      if (!pointed && (box.owner !== this.chosen || !box.above)) continue;
      context.strokeStyle = colour(pointed ? "accent" : "text");
      context.lineWidth = pointed ? 2 : 1;
      context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 0.5), ROW_HEIGHT - 2);
    }
  }

  /**
   * A box of several colours has its main one, and a strip along its foot with them all.
   * @param {CanvasRenderingContext2D} context
   * @param {Placed} placed
   * @param {number} y
   */
  paintBox(context, { box, x, width }, y) {
    const dimmed = this.matches && !this.matches[box.owner];
    const fills = dimmed ? [/** @type {const} */ ([colour("dimmed"), 1])] : this.look.fills(box);
    const inner = width > 3 ? width - 1 : width;

    context.globalAlpha = box.depth < this.zoomed.depth ? 0.5 : 1;
    context.fillStyle = fills[0][0];
    context.fillRect(x, y, inner, ROW_HEIGHT - 1);
    for (
      let i = 1, left = x + inner * fills[0][1];
      i < fills.length;
      left += inner * fills[i++][1]
    ) {
      context.fillStyle = fills[i][0];
      context.fillRect(left, y + ROW_HEIGHT - 1 - STRIP_HEIGHT, inner * fills[i][1], STRIP_HEIGHT);
    }
    context.globalAlpha = 1;
    if (width < MIN_LABEL_WIDTH) return;
    context.fillStyle = colour(dimmed ? "faint" : "text");
    context.fillText(
      fitLabel(context, this.look.labels(box), width - 8),
      x + 4,
      y + ROW_HEIGHT / 2,
    );
  }
}
