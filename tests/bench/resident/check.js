// check.js TYPESCRIPT: checks TypeScript's own declarations for ever, as a language server might.
const path = require("node:path");
const ts = require(process.argv[2]);

const file = path.join(process.argv[2], "lib/typescript.d.ts");
for (;;) ts.getPreEmitDiagnostics(ts.createProgram([file], { lib: ["lib.esnext.d.ts"], types: [] }));
