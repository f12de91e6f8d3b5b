// The table of owners, which any column sorts. Rows are made a page at a time.
import { byId, make, onKeys } from "./dom.mjs";
import { labelsOf, origin } from "./words.mjs";

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} className
 * @property {(owner: number) => Node | string} cell
 * @property {(owner: number) => number | string} key numbers first sort from the largest
 * @property {(owner: number) => string} [tip]
 */

const PAGE_ROWS = 100;

/**
 * @param {import("./data.mjs").Owner[]} owners
 * @returns {Column[]}
 */
export function nameColumns(owners) {
  return [
    {
      title: "Function",
      className: "",
      cell: (i) => labelsOf(owners[i])[1],
      key: (i) => owners[i].name.toLowerCase(),
      tip: (i) => owners[i].fullName,
    },
    {
      title: "Place",
      className: "place",
      cell: (i) => origin(owners[i]),
      key: (i) => origin(owners[i]),
      tip: (i) => owners[i].file,
    },
  ];
}

export class Table {
  /** @param {(owner: number) => void} onChoose */
  constructor(onChoose) {
    /** @type {Column[]} */
    this.columns = [];
    /** @type {number[]} */
    this.owners = [];
    this.sortedBy = 0;
    this.reversed = false;
    this.chosen = -1;
    this.onChoose = onChoose;
    this.headings = byId("headings", HTMLTableRowElement);
    this.body = byId("rows", HTMLTableSectionElement);
    this.more = byId("more", HTMLButtonElement);
    this.more.onclick = () => this.extend(this.body.rows.length);
    onKeys(this.body, {
      ArrowDown: () => this.focus(this.focused() + 1),
      ArrowUp: () => this.focus(this.focused() - 1),
      Home: () => this.focus(0),
      Enter: () => onChoose(this.owners[this.focused()]),
      " ": () => onChoose(this.owners[this.focused()]),
    });
  }

  /**
   * @param {Column[]} columns with the same titles each time
   * @param {number[]} owners
   */
  show(columns, owners) {
    if (!this.columns.length)
      this.headings.append(...columns.map((column, i) => this.heading(column, i)));
    this.columns = columns;
    this.owners = owners;
    this.sort();
  }

  /**
   * @param {Column} column
   * @param {number} index
   */
  heading(column, index) {
    const button = make("button", "", column.title);

    button.onclick = () => {
      this.reversed = this.sortedBy === index && !this.reversed;
      this.sortedBy = index;
      this.sort();
    };
    return make("th", column.className, button);
  }

  sort() {
    const keyed = this.owners.map((owner) => ({
      owner,
      key: this.columns[this.sortedBy].key(owner),
    }));
    const ascending = (typeof keyed[0]?.key === "string") !== this.reversed;

    keyed.sort(
      (a, b) =>
        (a.key < b.key ? -1 : Number(a.key > b.key)) * (ascending ? 1 : -1) || a.owner - b.owner,
    );
    this.owners = keyed.map(({ owner }) => owner);
    for (const heading of this.headings.cells) heading.removeAttribute("aria-sort");
    this.headings.cells[this.sortedBy].setAttribute(
      "aria-sort",
      ascending ? "ascending" : "descending",
    );
    this.body.replaceChildren();
    byId("owners", HTMLElement).scrollTop = 0;
    this.extend(PAGE_ROWS);
  }

  /** @param {number} count */
  extend(count) {
    const made = this.body.rows.length;

    for (const owner of this.owners.slice(made, made + count)) {
      const row = this.body.insertRow();

      for (const column of this.columns)
        row.appendChild(make("td", column.className, column.cell(owner))).title =
          column.tip?.(owner) ?? "";
      row.tabIndex = row === this.body.firstChild ? 0 : -1;
      row.onclick = () => this.onChoose(owner);
    }
    this.mark(this.chosen);
    this.more.hidden = this.body.rows.length === this.owners.length;
    this.more.textContent = `Show more of the ${this.owners.length.toLocaleString("en")}`;
  }

  /** @param {number} owner */
  mark(owner) {
    this.chosen = owner;
    [...this.body.rows].forEach((row, i) =>
      row.setAttribute("aria-current", String(this.owners[i] === owner)),
    );
  }

  focused() {
    return [...this.body.rows].findIndex((row) => row === document.activeElement);
  }

  /** @param {number} index */
  focus(index) {
    if (index === this.body.rows.length) this.extend(PAGE_ROWS);
    if (!this.body.rows[index]) return;
    for (const row of this.body.rows) row.tabIndex = -1;
    this.body.rows[index].tabIndex = 0;
    this.body.rows[index].focus();
  }
}
