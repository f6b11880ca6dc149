// Shows an edit in the editor's own diff view.

import { basename } from "node:path";
import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import { factsOf } from "./transcript";

export const DIFF_SCHEME = "codewave-diff";

type Part = { line: number; before: string; after: string };

export class Diffs implements vscode.TextDocumentContentProvider {
  private readonly texts = new Map<string, string>();
  private last: Promise<unknown> = Promise.resolve();

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.texts.get(uri.query) ?? "";
  }

  /** Does nothing if the content holds no edit. The focus stays where the person is typing. */
  show(id: string, content: acp.ToolCallContent[], applied: boolean): Promise<void> {
    return this.inOrder(() => this.open(id, content, applied));
  }

  close(id: string): Promise<void> {
    return this.inOrder(async () => {
      await vscode.window.tabGroups.close(openTabs().get(id) ?? [], true);
    });
  }

  /** A question may be answered while its diff is still opening. */
  private inOrder(work: () => Promise<void>): Promise<void> {
    const done = this.last.then(work);
    this.last = Promise.allSettled([done]);
    return done;
  }

  private async open(id: string, content: acp.ToolCallContent[], applied: boolean): Promise<void> {
    const diffs = content.filter((item) => item.type === "diff");
    const path = diffs[0]?.path;
    if (!path) return;
    const parts = diffs.map((diff) => ({
      line: factsOf(diff).line ?? 1,
      before: lf(diff.oldText ?? ""),
      after: lf(diff.newText),
    }));
    const whole = wholeSides(await textOf(path), parts, applied);
    const shown = openTabs();
    for (const query of this.texts.keys()) if (!shown.has(idOf(query))) this.texts.delete(query);
    const sides = (["before", "after"] as const).map((side) => {
      const query = `${id}:${side}`;
      this.texts.set(query, whole?.[side] ?? parts.map((part) => part[side]).join("⋯\n"));
      return vscode.Uri.from({ scheme: DIFF_SCHEME, path, query });
    });
    const title = `${basename(path)} (${applied ? "edited" : "proposed"} by CodeWave)`;
    await vscode.commands.executeCommand("vscode.diff", ...sides, title, { preserveFocus: true });
  }
}

function openTabs(): Map<string, vscode.Tab[]> {
  const tabs = new Map<string, vscode.Tab[]>();
  for (const tab of vscode.window.tabGroups.all.flatMap((group) => group.tabs)) {
    if (!(tab.input instanceof vscode.TabInputTextDiff) || tab.input.modified.scheme !== DIFF_SCHEME)
      continue;
    const id = idOf(tab.input.modified.query);
    tabs.set(id, [...(tabs.get(id) ?? []), tab]);
  }
  return tabs;
}

function idOf(query: string): string {
  return query.slice(0, query.lastIndexOf(":"));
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
