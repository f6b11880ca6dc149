// Why a session cannot be opened, or cannot go on.

import * as vscode from "vscode";
import { StartError } from "./agent-process";
import type { Problem } from "./messages";
import { messageOf } from "./words";

export const ENDED: Problem = {
  title: "The conversation has ended",
  text: "It was stopped from elsewhere, or its process died.",
  remedies: { restart: "Load it again", new: "New conversation" },
};

/** Throws `StartError`. */
export function folders(): [string, ...string[]] {
  if (!vscode.workspace.isTrusted) {
    throw new StartError({
      title: "This workspace is not trusted",
      text: "CodeWave runs commands and edits files, so it starts nothing until you trust the workspace.",
      remedies: { trust: "Manage workspace trust" },
    });
  }
  const onDisk = (vscode.workspace.workspaceFolders ?? []).filter(({ uri }) => uri.scheme === "file");
  const [first, ...others] = onDisk.map(({ uri }) => uri.fsPath);
  if (first) return [first, ...others];
  throw new StartError({
    title: "No folder is open",
    text: "CodeWave works in a project's folder.",
    remedies: { folder: "Open a folder" },
  });
}

export function problemOf(error: unknown, sessionId?: string): Problem {
  if (error instanceof StartError) return error.problem;
  return {
    title: "CodeWave could not open the session",
    text: messageOf(error),
    remedies: { restart: "Try again", ...(sessionId && { new: "New conversation" }) },
  };
}
