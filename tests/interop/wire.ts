// Checks every line between the client and the agent against the SDK's own JSON Schema.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Ajv2020 } from "ajv/dist/2020.js";

export type Message = { id?: unknown; method?: string; params?: any; result?: any; error?: any };
export type Line = { from: "client" | "agent"; message: Message };

const schema = createRequire(import.meta.url)("@agentclientprotocol/sdk/schema/v1/schema.json");

export function checkAll(lines: Line[], taskSchemaPath: string): void {
  const ajv = new Ajv2020({ strict: false, validateFormats: false });
  ajv.addSchema(schema, "acp").addSchema(JSON.parse(readFileSync(taskSchemaPath, "utf8")), "task");
  const check = (name: string, value: unknown) =>
    assert.ok(ajv.validate(name, value), `${name}: ${ajv.errorsText()} in ${JSON.stringify(value)}`);

  const asked = new Map<string, string>();
  for (const { from, message } of lines) {
    check("acp", message);
    if (message.method && "id" in message) asked.set(`${from} ${message.id}`, message.method);
    const method = message.method ?? asked.get(`${from === "agent" ? "client" : "agent"} ${message.id}`);
    assert.ok(method, `An answer to no request: ${JSON.stringify(message)}`);
    const body = message.params ?? message.result;
    if (message.error) {
      check("acp#/$defs/Error", message.error);
    } else if (method.startsWith("_codewave/")) {
      for (const task of body.tasks ?? (body.task ? [body.task] : [])) check("task", task);
    } else {
      // The whole schema takes any body for an extension's, so check against the method's own part too.
      check(`acp#/$defs/${definitionOf(method, !message.method)}`, body);
    }
  }
}

function definitionOf(method: string, isResponse: boolean): string {
  const name = Object.keys(schema.$defs).find(
    (key) => schema.$defs[key]["x-method"] === method && key.endsWith("Response") === isResponse,
  );
  assert.ok(name, `The protocol has no method ${method}.`);
  return name;
}
