// One task's facts and the last lines of its output.

import type { BackgroundTask, WorkflowStep } from "../background-task";
import type { TaskOutput } from "../messages";
import { durationOf, isRunning } from "../words";
import { button, element, fill, followEnd, patch, send } from "./dom";
import { statusOf, tagsOf } from "./task-list";

// What CodeWave keeps of a stream, less a margin for line ends and colour codes.
const [TAIL_LINES, TAIL_BYTES] = [200, 15_000];
const STOPPERS = { user: "you", model: "the agent", app: "CodeWave" };

export class TaskDetail {
  private readonly facts = element("dl");
  private readonly streams = [new Stream("stdout"), new Stream("stderr")];
  private readonly nothing = element("p", { className: "nothing" });
  readonly root = element(
    "div",
    { className: "task-detail", tabIndex: -1 },
    this.facts,
    ...this.streams.map((stream) => stream.root),
    this.nothing,
  );

  show(task: BackgroundTask, output?: TaskOutput): void {
    const outcome = [durationOf(task), task.stoppedBy && `stopped by ${STOPPERS[task.stoppedBy]}`].filter(
      Boolean,
    );
    const facts: Record<string, (Node | string | null)[]> = {
      Status: [statusOf(task), ` · ${outcome.join(" · ")}`],
      "Exit code": [task.exitCode === null ? null : String(task.exitCode)],
      Reason: [task.reason],
      Type: [[task.type, ...tagsOf({ ...task, machine: null })].join(" · ")],
      Machine: [task.machine, task.machineNote && element("div", { className: "muted" }, task.machineNote)],
      Command: [task.command && element("code", {}, task.command)],
      Steps: task.steps.map(stepOf),
      Log: [logLink(task.outputPath, task.outputPath)],
    };
    const known = Object.entries(facts).filter(([, parts]) => parts.some(Boolean));
    patch(
      this.facts,
      known.flatMap(([label, parts]) => [element("dt", {}, label), element("dd", {}, ...parts)]),
    );
    for (const stream of this.streams) stream.show(output);
    const silent = output && !output.stdout && !output.stderr;
    fill(this.nothing, silent && (isRunning(output) ? "No output yet" : "No output"));
  }
}

class Stream {
  private readonly text = element("pre");
  private readonly scroller = element("div", { className: "scroller", tabIndex: 0 }, this.text);
  private readonly remark = element("p", { className: "muted" });
  private readonly toEnd = followEnd(this.scroller, this.text, (following) => {
    this.following = following;
    this.draw();
  });
  private following = true;
  private latest = "";
  readonly root: HTMLElement;

  constructor(private readonly name: "stdout" | "stderr") {
    this.root = element(
      "section",
      { className: `stream ${name}`, ariaLabel: name },
      element("h3", {}, name, element("span", { className: "pause" }, " · paused")),
      this.remark,
      this.scroller,
    );
  }

  show(output?: TaskOutput): void {
    this.latest = output?.[this.name] ?? "";
    this.root.hidden = !this.latest;
    this.following ||= !this.latest;
    this.draw();
    if (!this.latest) this.toEnd();
  }

  /** New lines push old ones out of the tail, so the text stands still while someone reads further up. */
  private draw(): void {
    if (this.following && this.text.textContent !== this.latest) this.text.textContent = this.latest;
    const shown = this.text.textContent ?? "";
    const isCut =
      shown.split("\n").length >= TAIL_LINES || new TextEncoder().encode(shown).length >= TAIL_BYTES;
    this.remark.textContent = isCut ? "Earlier lines are left out. The log has them." : "";
    this.root.classList.toggle("paused", shown !== this.latest);
  }
}

function stepOf(step: WorkflowStep): HTMLElement {
  return element(
    "div",
    {},
    statusOf(step),
    " ",
    step.outputPath ? logLink(step.id, step.outputPath) : step.id,
  );
}

function logLink(label: string, path: string): HTMLElement {
  return button(label, "link", () => send({ type: "openLog", path }), `Open ${path}`);
}
