// The messages, tool calls and plans.

import type { ToolCallContent } from "@agentclientprotocol/sdk";
import type { Call, Entry, Plan, State } from "../messages";
import { MARKS } from "../words";
import { button, element, followEnd, markdown, patch, send } from "./dom";

const STATUSES = {
  pending: "pending",
  in_progress: "running",
  completed: "completed",
  failed: "failed",
} as const;

class WaitingPrompts {
  readonly root = element("div", { className: "queue" });

  show({ waiting }: State): void {
    const row = (text: string) =>
      element("div", { className: "waiting" }, element("div", { className: "muted" }, "Waiting"), text);
    patch(this.root, waiting.map(row));
  }
}

export class Conversation {
  private readonly list = element("div", { className: "entries", role: "log", ariaLabel: "Conversation" });
  readonly waiting = new WaitingPrompts();
  private readonly content = element("div", {}, this.list, welcome(), this.waiting.root);
  readonly root = element("main", { tabIndex: 0 }, this.content);
  readonly toEnd = followEnd(this.root, this.content);
  private readonly shown = new Map<string, HTMLElement>();

  show(changed: Entry[], removed: string[]): void {
    for (const id of removed) {
      this.shown.get(id)?.remove();
      this.shown.delete(id);
    }
    for (const entry of changed) {
      const folds = entry.kind === "call" || entry.kind === "thought";
      const node = this.shown.get(entry.id) ?? this.list.appendChild(element(folds ? "details" : "div"));
      this.shown.set(entry.id, node);
      draw(node, entry);
    }
  }
}

/** An edit is a button that opens the diff view. */
export function contentOf(id: string, content: ToolCallContent[]): HTMLElement[] {
  const texts = content.flatMap((item) =>
    item.type === "content" && item.content.type === "text" ? markdown(item.content.text) : [],
  );
  const isEdit = content.some((item) => item.type === "diff");
  return isEdit ? [button("Show the diff", "link", () => send({ type: "diff", id })), ...texts] : texts;
}

function draw(node: HTMLElement, entry: Entry): void {
  node.className = entry.kind;
  switch (entry.kind) {
    case "user":
      node.textContent = entry.text;
      break;
    case "thought":
      patch(node, [element("summary", {}, "Thinking"), markdown(entry.text)]);
      break;
    case "call":
      drawCall(node as HTMLDetailsElement, entry);
      break;
    case "plan":
      patch(node, entry.steps.map(planStep));
      break;
    default:
      node.classList.add("markdown", entry.tone ?? "reply");
      patch(node, [...markdown(entry.text).childNodes]);
  }
}

function drawCall(node: HTMLDetailsElement, call: Call): void {
  const remark = call.result === "ok" || call.result === "error" ? undefined : call.result;
  const status = remark === "background" ? "pending" : remark ? "killed" : STATUSES[call.status];
  const summary = element(
    "summary",
    { title: call.title },
    element(
      "span",
      { className: `mark ${status}`, role: "img", ariaLabel: remark ?? status },
      remark === "background" ? "→" : MARKS[status],
    ),
    element("span", { className: "title" }, call.title),
    remark && element("span", { className: "muted" }, remark),
  );
  if (node.dataset.status !== status) {
    node.dataset.status = status;
    node.open =
      status === "running" || status === "failed" || call.content.some((item) => item.type === "diff");
  }
  patch(node, [summary, ...contentOf(call.id, call.content)]);
}

function planStep(step: Plan["steps"][number]): HTMLElement {
  const status = STATUSES[step.status];
  return element(
    "div",
    {},
    element("span", { className: `mark ${status}`, role: "img", ariaLabel: status }, MARKS[status]),
    step.content,
  );
}

function welcome(): HTMLElement {
  return element(
    "div",
    { className: "welcome" },
    element("h2", {}, "CodeWave"),
    element(
      "p",
      {},
      "Ask for a change, or about the code. Long commands go on in the background, and ",
      element("code", {}, "/tasks"),
      " shows them.",
    ),
  );
}
