// receiver.js PORT FOLDER: takes every request on loopback as Pyroscope would, and saves it.
const fs = require("node:fs");
const http = require("node:http");

const [port, folder] = process.argv.slice(2);
let count = 0;

fs.mkdirSync(folder);
http
  .createServer(async (request, response) => {
    let body = "";
    for await (const chunk of request) body += chunk.toString("hex");
    fs.writeFileSync(`${folder}/new`, JSON.stringify({ ...request.headers, body }));
    fs.renameSync(`${folder}/new`, `${folder}/${count++}.json`);
    response.writeHead(200, { "Content-Type": "application/proto" }).end();
  })
  .listen(Number(port), "127.0.0.1");
