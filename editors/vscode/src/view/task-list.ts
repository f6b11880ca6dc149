// The dialog's list of tasks, newest first.

import type { BackgroundTask, WorkflowStep } from "../background-task";
import { durationOf, isRunning, MARKS, titleOf } from "../words";
import { consume, element, fill, patch } from "./dom";

export class TaskList {
  private readonly rows = element("div", { role: "listbox", tabIndex: 0, ariaLabel: "Tasks" });
  private readonly nothing = element("p", { className: "nothing" });
  readonly root = element("div", { className: "task-list" }, this.rows, this.nothing);
  private tasks: BackgroundTask[] = [];
  private selectedId?: string;

  constructor(private readonly on: { moved: () => void; chosen: (taskId: string) => void }) {
    this.rows.onkeydown = (event) => this.key(event);
  }

  get selected(): BackgroundTask | undefined {
    return this.tasks.find((task) => task.id === this.selectedId);
  }

  focus(): void {
    this.rows.focus();
  }

  select(taskId: string | undefined): void {
    this.selectedId = taskId;
  }

  show(tasks: BackgroundTask[], whenEmpty: string): void {
    this.tasks = tasks.toReversed();
    // A new task must not take the selection just before a key stops it.
    this.selectedId = (this.selected ?? this.tasks.find(isRunning) ?? this.tasks[0])?.id;
    fill(this.nothing, !tasks.length && whenEmpty);
    // Rows outlive a refresh, so that a click is not lost between press and release.
    const kept = new Map([...this.rows.children].map((row) => [row.id, row]));
    const rows = this.tasks.map((task) => {
      const id = `task-${task.id}`;
      const row =
        kept.get(id) ?? element("div", { id, role: "option", onclick: () => this.on.chosen(task.id) });
      row.ariaSelected = String(task.id === this.selectedId);
      patch(row, cells(task));
      return row;
    });
    if (rows.length !== kept.size || rows.some((row) => !row.parentNode)) fill(this.rows, ...rows);
    this.rows.setAttribute("aria-activedescendant", this.selectedId ? `task-${this.selectedId}` : "");
  }

  private key(event: KeyboardEvent): void {
    const at = this.tasks.findIndex((task) => task.id === this.selectedId);
    const index = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: this.tasks.length - 1 }[event.key];
    if (index !== undefined) {
      this.selectedId = this.tasks[index]?.id ?? this.selectedId;
      this.on.moved();
      this.rows.children[index]?.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter" && this.selectedId) {
      this.on.chosen(this.selectedId);
    } else {
      return;
    }
    consume(event);
  }
}

export function statusOf(subject: BackgroundTask | WorkflowStep): HTMLElement {
  const held = subject.status === "running" && "machineState" in subject && subject.machineState;
  if (held)
    return element("span", { className: "status warning" }, `${held === "unreachable" ? "!" : "○"} ${held}`);
  const wait = subject.status === "running" && "waitingFor" in subject && subject.waitingFor;
  if (wait)
    return element(
      "span",
      { className: "status warning" },
      wait === "slot" ? "○ needs a slot" : `? needs ${wait}`,
    );
  return element(
    "span",
    { className: `status ${subject.status}` },
    `${MARKS[subject.status]} ${subject.status}`,
  );
}

export function tagsOf(task: BackgroundTask): string[] {
  const marks = Object.entries({ kept: task.keep, service: task.service, leftover: task.leftover });
  return [
    ...(task.machine ? [`@${task.machine}`] : []),
    ...task.ports.map((port) => `:${port}`),
    ...marks.flatMap(([word, marked]) => (marked ? word : [])),
  ];
}

function cells(task: BackgroundTask): HTMLElement[] {
  const tags = tagsOf(task).map((tag) => element("span", { className: "tag" }, tag));
  return [
    element("span", { className: "id" }, task.id),
    element("span", { className: "type" }, task.type),
    statusOf(task),
    element("span", { className: "name" }, element("span", { className: "title" }, titleOf(task)), ...tags),
    element("span", { className: "time" }, durationOf(task)),
    ...(isRunning(task) && task.machineNote
      ? [element("span", { className: "remark" }, task.machineNote)]
      : []),
  ];
}
