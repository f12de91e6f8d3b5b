// Something to profile: for three seconds, makes up a web server's log, parses it, ranks its pages
// and archives the result. That runs JavaScript in every tier, a regular expression, Node's native
// code and the kernel.
"use strict";

const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const zlib = require("node:zlib");

const DURATION_MS = 3000;
const LINES = 20000;
const PAGES = 5000;
const LINE_PATTERN = /^(GET|POST) (\S+) (\d+)ms$/;

/** @typedef {{ page: string, milliseconds: number }} Visit */

/** @param {number} limit @returns {number} */
function randomBelow(limit) {
  return Math.floor(Math.random() ** 2 * limit);
}

/** @returns {string[]} */
function makeLog() {
  const lines = [];
  for (let i = 0; i < LINES; i++) {
    lines.push(`${i % 5 ? "GET" : "POST"} /page/${randomBelow(PAGES)} ${randomBelow(900)}ms`);
  }
  return lines;
}

/** @param {string} line @returns {Visit} */
function parseLine(line) {
  const match = LINE_PATTERN.exec(line);
  if (!match) throw new Error(`not a log line: ${line}`);
  return { page: match[2], milliseconds: Number(match[3]) };
}

/** @param {Visit[]} visits @returns {[string, number][]} */
function rankPages(visits) {
  /** @type {Map<string, number>} */
  const totals = new Map();
  for (const { page, milliseconds } of visits) {
    totals.set(page, (totals.get(page) ?? 0) + milliseconds);
  }
  return [...totals].sort(function slowestFirst(a, b) {
    return b[1] - a[1];
  });
}

/** @param {string} file @param {[string, number][]} ranking @returns {void} */
function archive(file, ranking) {
  fs.writeFileSync(file, zlib.gzipSync(JSON.stringify(ranking)));
}

/** @returns {void} */
function main() {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), "jitprof-demo-"));
  const end = Date.now() + DURATION_MS;
  while (Date.now() < end) {
    archive(path.join(directory, "ranking.gz"), rankPages(makeLog().map(parseLine)));
  }
  fs.rmSync(directory, { recursive: true });
}

main();
