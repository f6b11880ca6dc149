// An editor on the official SDK. Arguments: the Python to run, the project, and the task schema.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import * as acp from "@agentclientprotocol/sdk";
import { checkAll, type Line } from "./wire.js";

type Task = { id: string; status: string };
type Output = { status: string; exitCode: number | null; stdout: string; stderr: string };

const [python, cwd, taskSchema] = process.argv.slice(2);
const server = spawn(python, ["-m", "codewave", "acp"], { stdio: ["pipe", "pipe", "inherit"] });
const exited = once(server, "close");

const lines: Line[] = [];
const toServer = new WritableStream<Uint8Array>({
  write(bytes) {
    lines.push({ from: "client", message: JSON.parse(Buffer.from(bytes).toString()) });
    server.stdin.write(bytes);
  },
});
const forwarded = new EventEmitter();
createInterface(server.stdout).on("line", (line) => {
  lines.push({ from: "agent", message: JSON.parse(line) });
  forwarded.emit("line", Buffer.from(`${line}\n`));
});
server.on("close", () => forwarded.emit("end"));
// The SDK cancels this stream when it is done, and the lines after that must still be checked.
const fromServer = new ReadableStream<Uint8Array>({
  start(controller) {
    forwarded.on("line", (bytes) => controller.enqueue(bytes)).on("end", () => controller.close());
  },
  cancel: () => void forwarded.removeAllListeners(),
});

let updates: acp.SessionUpdate[] = [];
let tasks: Task[] = [];
let buffer = "unsaved\n";

const said = () =>
  updates
    .map((u) => (u.sessionUpdate === "agent_message_chunk" && u.content.type === "text" ? u.content.text : ""))
    .join("");

async function until(what: string, condition: () => unknown): Promise<void> {
  const deadline = Date.now() + 30_000;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `Never happened: ${what}`);
    await sleep(10);
  }
}

async function drive(agent: acp.ClientContext): Promise<void> {
  const fs = { readTextFile: true, writeTextFile: true };
  await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: { fs } });
  const { sessionId } = await agent.request("session/new", { cwd, mcpServers: [] });
  const prompt = async (text: string) =>
    (await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] })).stopReason;
  const ask = <Result>(name: string, taskId?: string) =>
    agent.request<Result>(`_codewave/${name}`, { sessionId, taskId });

  writeFileSync(`${cwd}/notes.txt`, "saved\n");
  assert.equal(await prompt("Plan"), "end_turn");
  assert.equal(await prompt("Edit"), "end_turn");
  assert.deepEqual([buffer, readFileSync(`${cwd}/notes.txt`, "utf8")], ["edited\n", "edited\n"]);

  assert.equal(await prompt("Start"), "end_turn");
  const [first] = (await ask<{ tasks: Task[] }>("listBackgroundTasks")).tasks;
  await until("output", async () => (await ask<Output>("getBackgroundTaskOutput", first.id)).stderr === "careful");
  await assert.rejects(ask("getBackgroundTaskOutput", "nope"), /was not found/);

  const stalled = prompt("Stall");
  await until("the stream", () => said().endsWith("Stalling"));
  await agent.notify("session/cancel", { sessionId });
  const blocked = prompt("Block");
  assert.equal(await stalled, "cancelled");
  await until("release", async () => (await ask<{ backgrounded: boolean }>("backgroundCurrentTask")).backgrounded);
  assert.equal(await blocked, "end_turn");
  await until("two running tasks", () => tasks.map((task) => task.status).join() === "running,running");

  await ask("stopBackgroundTask", tasks[1].id);
  writeFileSync(`${cwd}/go`, "");
  await until("the turn that the end starts", () => said().endsWith("The task has ended."));
  assert.equal(tasks.map((task) => task.status).join(), "completed,killed");
  const { status, exitCode, stdout } = await ask<Output>("getBackgroundTaskOutput", first.id);
  assert.deepEqual([status, exitCode, stdout], ["completed", 0, "serving"]);
  await prompt("/tasks");
  await until("the table", () => said().includes(`| ${first.id} | shell | completed |`));

  await agent.request("session/set_mode", { sessionId, modeId: "plan" });
  await agent.request("session/close", { sessionId });
  assert.equal((await agent.request("session/list", { cwd })).sessions[0].sessionId, sessionId);
  updates = [];
  await agent.request("session/load", { sessionId, cwd, mcpServers: [] });
  await until("the replay", () => said().includes("The task has ended.") && updates.some((u) => "entries" in u));
}

try {
  await acp
    .client({ name: "interop" })
    .onNotification("session/update", ({ params }) => void updates.push(params.update))
    .onNotification(
      "_codewave/backgroundTasksChange",
      (params) => params as { tasks: Task[] },
      ({ params }) => void (tasks = params.tasks),
    )
    .onRequest("session/request_permission", ({ params }) => ({
      outcome: { outcome: "selected", optionId: params.options.find((o) => o.kind === "allow_once")!.optionId },
    }))
    .onRequest("fs/read_text_file", () => ({ content: buffer }))
    .onRequest("fs/write_text_file", ({ params }) => {
      buffer = params.content;
      return {};
    })
    .connectWith(acp.ndJsonStream(toServer, fromServer), drive);
} finally {
  server.stdin.end();
}
assert.deepEqual(await exited, [0, null]);
checkAll(lines, taskSchema);
console.log(`${lines.length} messages fit the schema.`);
