// The commands that leave the open conversation for another.

import * as vscode from "vscode";
import type { Session } from "./session";
import { factsOf } from "./transcript";
import { isRunning } from "./words";

export async function switchConversation(session: Session, sessionId?: string): Promise<void> {
  const { busy, tasks } = session.state;
  if (busy || tasks.some((task) => isRunning(task) && !task.keep)) {
    const detail =
      "Work is running in it. If you leave that running, Resume a Conversation brings you back. Stopping spares kept tasks, and a conversation that another window or terminal shows.";
    const choice = await vscode.window.showWarningMessage(
      "Leave this conversation?",
      { modal: true, detail },
      "Leave it running",
      "Stop it",
    );
    if (!choice) return;
    await session.leave(choice === "Leave it running");
  }
  await session.open(sessionId);
}

export async function resumeConversation(session: Session): Promise<void> {
  await session.started();
  if (!session.connected) return; // The chat says why.
  const items = (await session.saved()).map((saved) => ({
    sessionId: saved.sessionId,
    label: (saved.title || saved.sessionId).replaceAll("$(", "\\$("), // It would be an icon.
    description: [
      factsOf(saved).live && `live, ${factsOf(saved).live}`,
      saved.updatedAt && new Date(saved.updatedAt).toLocaleString(),
    ]
      .filter(Boolean)
      .join(" · "),
  }));
  const placeHolder = items.length ? "Choose a conversation" : "This folder has no saved conversations";
  const chosen = await vscode.window.showQuickPick(items, { placeHolder, ignoreFocusOut: true });
  if (chosen && chosen.sessionId !== session.sessionId) await switchConversation(session, chosen.sessionId);
}
