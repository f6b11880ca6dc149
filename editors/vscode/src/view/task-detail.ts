// One task's facts and the last lines of its output.

import type { BackgroundTask, WorkflowStep } from "../background-task";
import type { TaskOutput } from "../messages";
import { durationOf, isRunning } from "../words";
import { button, element, fill, followEnd, patch, send } from "./dom";
import { statusOf, tagsOf } from "./task-list";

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
      Type: [[task.type, ...tagsOf(task)].join(" · ")],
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
  private readonly toEnd = followEnd(this.scroller, this.text);
  readonly root: HTMLElement;

  constructor(private readonly name: "stdout" | "stderr") {
    this.root = element(
      "section",
      { className: `stream ${name}`, ariaLabel: name },
      element("h3", {}, name),
      this.scroller,
    );
  }

  show(output?: TaskOutput): void {
    const text = output?.[this.name] ?? "";
    this.root.hidden = !text;
    if (this.text.textContent !== text) this.text.textContent = text;
    if (!text) this.toEnd();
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
