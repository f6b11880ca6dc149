// Takes the web addresses out of the lock file. Installing needs none of them.

import { readFileSync, writeFileSync } from "node:fs";

const lock = JSON.parse(readFileSync("package-lock.json", "utf8"));
for (const entry of Object.values(lock.packages)) {
  for (const field of ["resolved", "funding", "deprecated"]) delete entry[field];
}
writeFileSync("package-lock.json", `${JSON.stringify(lock, null, 2)}\n`);
