// How tasks and errors are put into words. The marks and times are the terminal's.

import type { BackgroundTask, WorkflowStep } from "./background-task";

export const MARKS: Record<WorkflowStep["status"], string> = {
  pending: "○",
  running: "●",
  completed: "✓",
  failed: "✗",
  killed: "■",
  skipped: "–",
};

export function isRunning(task: Pick<BackgroundTask, "status">): boolean {
  return task.status === "running";
}

export function titleOf(task: BackgroundTask, width = 200): string {
  const line = (task.description || task.command || task.id).replace(/\s+/g, " ").trim();
  return line.length <= width ? line : `${line.slice(0, width - 1)}…`;
}

export function durationOf(task: BackgroundTask): string {
  const seconds = Math.max(0, (task.endTime ?? Date.now()) - task.startTime) / 1000;
  if (seconds < 10) return `${seconds.toFixed(1)}s`;
  const [hours, minutes, whole] = [
    Math.floor(seconds / 3600),
    Math.floor(seconds / 60) % 60,
    Math.floor(seconds) % 60,
  ];
  const padded = (count: number) => String(count).padStart(2, "0");
  if (hours) return `${hours}h ${padded(minutes)}m`;
  return minutes ? `${minutes}m ${padded(whole)}s` : `${whole}s`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
