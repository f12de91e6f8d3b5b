// mapped.ts SECONDS: spends CPU time in functions of several forms. The types keep its lines apart
// from those of the compiled script.
declare const process: { argv: string[]; cpuUsage(): { user: number } };

interface Job {
  steps: number;
}

function plainFunction(job: Job): number {
  let sum = 0;
  for (let i = 0; i < job.steps; i++) sum = (sum * 31 + i) & 0xffff;
  return sum;
}

const arrowFunction = (job: Job): number => {
  let sum = 0;
  for (let i = 0; i < job.steps; i++) sum = (sum * 33 + i) & 0xffff;
  return sum;
};

// V8 would name an element of a literal after the variable.
const workers = [plainFunction, arrowFunction];
workers.push(
  (nameless: Job): number => {
    let sum = 0;
    for (let i = 0; i < nameless.steps; i++) sum = (sum * 37 + i) & 0xffff;
    return sum;
  },
);

const end = process.cpuUsage().user + Number(process.argv[2]) * 1e6;
while (process.cpuUsage().user < end) {
  for (const worker of workers) worker({ steps: 200000 });
}
