// Shows an edit in the editor's own diff view.

import { basename } from "node:path";
import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import { factsOf } from "./transcript";

export const DIFF_SCHEME = "codewave-diff";

type Part = { line: number; before: string; after: string };

export class Diffs implements vscode.TextDocumentContentProvider {
  private readonly texts = new Map<string, string>();

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.texts.get(uri.query) ?? "";
  }

  /** Does nothing if the content holds no edit. The focus stays where the person is typing. */
  async show(id: string, content: acp.ToolCallContent[], applied: boolean): Promise<void> {
    const diffs = content.filter((item) => item.type === "diff");
    const path = diffs[0]?.path;
    if (!path) return;
    const parts = diffs.map((diff) => ({
      line: factsOf(diff).line ?? 1,
      before: lf(diff.oldText ?? ""),
      after: lf(diff.newText),
    }));
    const whole = wholeSides(await textOf(path), parts, applied);
    const sides = (["before", "after"] as const).map((side) => {
      const query = `${id}:${side}`;
      this.texts.set(query, whole?.[side] ?? parts.map((part) => part[side]).join("⋯\n"));
      return vscode.Uri.from({ scheme: DIFF_SCHEME, path, query });
    });
    const title = `${basename(path)} (${applied ? "edited" : "proposed"} by CodeWave)`;
    await vscode.commands.executeCommand("vscode.diff", ...sides, title, { preserveFocus: true });
  }

  async close(id: string): Promise<void> {
    const tabs = vscode.window.tabGroups.all
      .flatMap((group) => group.tabs)
      .filter(
        ({ input }) => input instanceof vscode.TabInputTextDiff && input.modified.query === `${id}:after`,
      );
    await vscode.window.tabGroups.close(tabs, true);
    for (const side of ["before", "after"]) this.texts.delete(`${id}:${side}`);
  }
}

/** The protocol gives only the changed parts. Nothing, if they no longer fit the file. */
function wholeSides(current: string, parts: Part[], applied: boolean): Omit<Part, "line"> | undefined {
  let text = current;
  // Lines are counted in the new file, so parts go in from the top and come out from the bottom.
  for (const { line, before, after } of applied ? parts.toReversed() : parts) {
    const [found, wanted] = applied ? [after, before] : [before, after];
    const start = text.split("\n", Math.max(0, line - 1)).reduce((sum, row) => sum + row.length + 1, 0);
    if (!text.startsWith(found, start)) return undefined;
    text = text.slice(0, start) + wanted + text.slice(start + found.length);
  }
  return applied ? { before: text, after: current } : { before: current, after: text };
}

async function textOf(path: string): Promise<string> {
  try {
    return lf(new TextDecoder().decode(await vscode.workspace.fs.readFile(vscode.Uri.file(path))));
  } catch {
    return ""; // The edit may be creating it.
  }
}

function lf(text: string): string {
  return text.replaceAll("\r\n", "\n");
}
