// Keeps one task's output fresh. The protocol announces a task's changes, but not its new output.

import type { ToView } from "./messages";
import type { Session } from "./session";
import { isRunning, messageOf } from "./words";

const REFRESH_MS = 500;

/** Asks until the task has ended, or until the returned function is called. */
export function follow(session: Session, taskId: string, post: (message: ToView) => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  let wanted = true;

  async function refresh(): Promise<void> {
    try {
      const output = await session.taskOutput(taskId);
      if (!wanted) return;
      post({ type: "output", taskId, output });
      if (isRunning(output)) timer = setTimeout(refresh, REFRESH_MS);
    } catch (error) {
      if (wanted) post({ type: "taskError", text: messageOf(error) });
    }
  }

  void refresh();
  return () => {
    wanted = false;
    clearTimeout(timer);
  };
}
