// The commands that leave the open conversation for another.

import * as vscode from "vscode";
import type { Session } from "./session";
import { isRunning } from "./words";

export async function switchConversation(session: Session, sessionId?: string): Promise<void> {
  const { busy, tasks } = session.state;
  if (busy || tasks.some((task) => isRunning(task) && !task.keep)) {
    const detail = "Its turn and its background tasks will be stopped, except kept ones.";
    if (
      !(await vscode.window.showWarningMessage("Leave this conversation?", { modal: true, detail }, "Leave"))
    )
      return;
  }
  await session.open(sessionId);
}

export async function resumeConversation(session: Session): Promise<void> {
  await session.started();
  if (!session.connected) return; // The chat says why.
  const items = (await session.saved()).map(({ sessionId, title, updatedAt }) => ({
    sessionId,
    label: (title || sessionId).replaceAll("$(", "\\$("), // It would be an icon.
    description: updatedAt ? new Date(updatedAt).toLocaleString() : "",
  }));
  const placeHolder = items.length ? "Choose a conversation" : "This folder has no saved conversations";
  const chosen = await vscode.window.showQuickPick(items, { placeHolder, ignoreFocusOut: true });
  if (chosen) await switchConversation(session, chosen.sessionId);
}
