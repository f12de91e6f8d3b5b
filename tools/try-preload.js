// Tells tools/try where each Node process keeps its jitdump and log, so that it can remove them.
"use strict";

const fs = require("node:fs");

fs.appendFileSync(String(process.env.JITPROF_TRY_LIST), `${process.pid} ${process.cwd()}\0`);
