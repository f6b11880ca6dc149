// The file and the selection that go with a prompt. CodeWave decides which files may.

import { basename } from "node:path";
import * as vscode from "vscode";
import type { InView } from "./messages";
import type { Session } from "./session";

// More than CodeWave passes on, so that it tells the model of the cut.
const SELECTION_CHARACTERS = 200_000;

export class ActiveFile {
  private isLeftOut = false;
  private verdict?: { path: string; allowed: Promise<boolean> };
  private draws = 0;
  private readonly listeners = [
    vscode.window.onDidChangeActiveTextEditor(() => this.refresh()),
    vscode.window.onDidChangeTextEditorSelection(() => this.draw()),
  ];

  constructor(
    private readonly session: Session,
    private readonly changed: (inView?: InView) => void,
  ) {}

  forPrompt(): object | undefined {
    const editor = activeEditor();
    if (!editor || this.isLeftOut) return undefined;
    const { document, selection } = editor;
    const text = document.getText(selection).slice(0, SELECTION_CHARACTERS).replaceAll("\r\n", "\n");
    return { path: document.uri.fsPath, first: selection.start.line + 1, selection: text };
  }

  toggle(): Promise<void> {
    this.isLeftOut = !this.isLeftOut;
    return this.draw();
  }

  /** Asks anew whether the file may be sent. */
  refresh(): Promise<void> {
    this.verdict = undefined;
    return this.draw();
  }

  dispose(): void {
    for (const listener of this.listeners) listener.dispose();
  }

  private async draw(): Promise<void> {
    const [editor, draw] = [activeEditor(), ++this.draws];
    if (!editor || this.session.state.phase !== "ready") return this.changed(undefined);
    const path = editor.document.uri.fsPath;
    if (this.verdict?.path !== path)
      this.verdict = { path, allowed: this.session.mayShow(path).catch(() => false) };
    const status = !(await this.verdict.allowed) ? "withheld" : this.isLeftOut ? "left out" : "sent";
    if (draw === this.draws)
      this.changed({ label: basename(path) + linesOf(editor.selection), path, status });
  }
}

function activeEditor(): vscode.TextEditor | undefined {
  const editor = vscode.window.activeTextEditor;
  return editor?.document.uri.scheme === "file" ? editor : undefined;
}

function linesOf({ isEmpty, start, end }: vscode.Selection): string {
  if (isEmpty) return "";
  const [first, last] = [start.line + 1, end.character ? end.line + 1 : end.line];
  return last > first ? `:${first}-${last}` : `:${first}`;
}
