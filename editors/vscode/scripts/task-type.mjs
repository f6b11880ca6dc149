// Writes the task type from the Python model. With --check, fails if the written type differs.

import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { compile } from "json-schema-to-typescript";

const target = "src/background-task.ts";
const schema = JSON.parse(execFileSync("../../.venv/bin/python", ["-m", "codewave.acp_server.task_schema"]));

// A field's title would become a type of its own.
for (const model of [schema, ...Object.values(schema.$defs)]) {
  for (const field of Object.values(model.properties)) delete field.title;
}
const type = await compile(schema, "BackgroundTask", {
  additionalProperties: false,
  bannerComment: "// Generated from the Python model by `npm run task-type`. Do not edit.",
});

if (!process.argv.includes("--check")) {
  writeFileSync(target, type);
} else if (readFileSync(target, "utf8") !== type) {
  console.error(
    `${target} differs from the Python BackgroundTask. Run \`npm run task-type\` in editors/vscode.`,
  );
  process.exitCode = 1;
}
