// The `/tasks` dialog: the list, or one task's detail.

import type { BackgroundTask } from "../background-task";
import { STARTING, type State, type TaskOutput } from "../messages";
import { isRunning, titleOf } from "../words";
import { button, consume, element, patch, send } from "./dom";
import { TaskDetail } from "./task-detail";
import { TaskList } from "./task-list";

export class TasksDialog {
  private state = STARTING;
  private ports = new Map<string, number[]>();
  private chosenId?: string;
  private output?: TaskOutput;
  private clock?: number;
  private readonly list = new TaskList({ moved: () => this.draw(), chosen: (taskId) => this.choose(taskId) });
  private readonly detail = new TaskDetail();
  private readonly heading = element("h2");
  private readonly error = element("p", { className: "failure error", role: "alert" });
  private readonly question = button("", "link", () => this.close());
  private readonly stop = keyButton("Del", "Stop task", () => this.stopTask());
  private readonly back = keyButton("Esc", "Back", () => this.choose(undefined));
  private readonly leave = keyButton("Esc", "Close", () => this.close());
  readonly root = element(
    "dialog",
    { ariaLabel: "Background tasks" },
    this.heading,
    this.list.root,
    this.detail.root,
    this.error,
    this.question,
    element("div", { className: "bar" }, this.stop, this.back, this.leave),
  );

  constructor(private readonly closed: () => void) {}

  open(taskId?: string): void {
    if (this.state.phase === "stopped") return; // It would hide the reason.
    if (!this.root.open) this.root.showModal();
    this.list.select(undefined);
    this.choose(taskId);
    send({ type: "measure" });
  }

  close(): void {
    if (!this.root.open) return;
    this.root.close();
    this.choose(undefined);
    this.closed();
  }

  focus(): void {
    (this.chosenId ? this.detail.root : this.list).focus();
  }

  key(event: KeyboardEvent): void {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Escape") (this.chosenId ? this.back : this.leave).click();
    else if (event.key === "Delete" && !event.repeat) this.stopTask();
    else {
      // Someone who types means the prompt, which gets this key too once it has the focus.
      if (/^\S$/u.test(event.key)) this.close();
      return;
    }
    consume(event);
  }

  show(state: State): void {
    const running = ({ tasks }: State) => tasks.filter(isRunning).length;
    if (this.error.matches(".warning") && running(state) < running(this.state)) this.showError("");
    this.state = state;
    if (state.phase === "stopped") this.close();
    else if (this.root.open) this.draw();
  }

  /** Only the list request measures ports. */
  showPorts(tasks: BackgroundTask[]): void {
    this.ports = new Map(tasks.map((task) => [task.id, task.ports]));
    this.draw();
  }

  showOutput(taskId: string, output: TaskOutput): void {
    if (taskId !== this.chosenId) return;
    this.output = output;
    this.draw();
  }

  showError(text: string, isPending = false): void {
    this.error.className = `failure ${isPending ? "warning" : "error"}`;
    this.error.textContent = text;
  }

  private choose(taskId: string | undefined): void {
    this.chosenId = this.state.tasks.find((task) => task.id === taskId)?.id;
    this.output = undefined;
    if (this.chosenId) this.list.select(this.chosenId);
    send({ type: "follow", taskId: this.chosenId });
    this.showError("");
    this.draw();
    this.focus();
  }

  private stopTask(): void {
    const task = this.list.selected;
    if (task && isRunning(task)) send({ type: "stopTask", taskId: task.id });
    this.focus();
  }

  private draw(): void {
    const tasks = this.state.tasks.map((task) =>
      isRunning(task) ? { ...task, ports: this.ports.get(task.id) ?? [] } : task,
    );
    const chosen = tasks.find((task) => task.id === this.chosenId);
    const running = tasks.filter(isRunning).length;
    this.list.show(tasks, this.state.phase === "starting" ? "Starting…" : "No background tasks");
    if (chosen) this.detail.show(chosen, this.output);
    this.list.root.hidden = this.leave.hidden = Boolean(chosen);
    this.detail.root.hidden = this.back.hidden = !chosen;
    this.question.hidden = !this.state.questions.length;
    this.question.textContent = `${this.state.questions[0]?.kind === "inquiry" ? "A question" : "An approval"} is waiting in the chat`;
    this.stop.hidden = this.list.selected?.status !== "running";
    patch(this.heading, [
      element("span", { className: "title" }, chosen ? titleOf(chosen) : "Background tasks"),
      element("span", { className: "muted" }, chosen ? chosen.id : running > 0 && `${running} running`),
    ]);
    // This only moves the durations on; it asks for nothing.
    clearTimeout(this.clock);
    if (running && this.root.open) this.clock = window.setTimeout(() => this.draw(), 1000);
  }
}

function keyButton(key: string, label: string, onclick: () => void): HTMLButtonElement {
  const made = button(label, "secondary", onclick);
  made.append(element("kbd", { ariaHidden: "true" }, key));
  return made;
}
