// What shows outside the chat: the status bar's count, and notifications.

import * as vscode from "vscode";
import type { BackgroundTask } from "./background-task";
import type { State } from "./messages";
import { durationOf, isRunning, titleOf } from "./words";

export class News {
  private readonly counter = vscode.window.createStatusBarItem(
    "codewave.tasks",
    vscode.StatusBarAlignment.Left,
  );

  constructor() {
    this.counter.name = "CodeWave Tasks";
    this.counter.tooltip = "Show CodeWave's background tasks";
    this.counter.command = "codewave.tasks";
  }

  show(state: State, before: State, chatIsVisible: boolean): void {
    const running = state.tasks.filter(isRunning).length;
    this.counter.text = `$(pulse) ${running} ${running === 1 ? "task" : "tasks"} running`;
    if (running) this.counter.show();
    else this.counter.hide();

    const ranBefore = new Set(before.tasks.filter(isRunning).map((task) => task.id));
    for (const task of state.tasks) {
      if (!isRunning(task) && ranBefore.has(task.id)) void announceEnd(task);
    }

    if (chatIsVisible) return;
    const question = state.questions[0];
    if (question && question !== before.questions[0])
      void pointToChat(
        `CodeWave asks${question.kind === "inquiry" ? "" : " for approval"}: ${question.title}`,
      );
    if (state.problem && before.phase === "ready")
      void pointToChat(`${state.problem.title}. ${state.problem.text}`);
  }

  dispose(): void {
    this.counter.dispose();
  }
}

async function announceEnd(task: BackgroundTask): Promise<void> {
  const { showInformationMessage, showErrorMessage, showWarningMessage } = vscode.window;
  const notify =
    task.status === "completed"
      ? showInformationMessage
      : task.status === "failed"
        ? showErrorMessage
        : showWarningMessage;
  const code = task.status === "failed" && task.exitCode !== null ? ` with exit code ${task.exitCode}` : "";
  const place = task.machine ? ` on ${task.machine}` : "";
  const text = `Task ${task.id}${place} ${task.status}${code} after ${durationOf(task)}: ${titleOf(task, 120)}`;
  if (await notify(unlinked(text), "Show output"))
    await vscode.commands.executeCommand("codewave.tasks", task.id);
}

async function pointToChat(text: string): Promise<void> {
  if (await vscode.window.showWarningMessage(unlinked(text), "Open chat"))
    await vscode.commands.executeCommand("codewave.open");
}

/** A notification turns `[words](command:…)` into a link that runs the command, and has no escape for it. */
function unlinked(text: string): string {
  return text.replaceAll("](", "]\u200b(");
}
