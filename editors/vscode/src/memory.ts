// What outlasts a reload. The editor's own stores save seconds late, and in a browser may not save at all.

import { createHash } from "node:crypto";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as vscode from "vscode";
import type { Draft } from "./messages";

const VERSION = 1;

type Kept = { draft: Draft; conversation: { sessionId?: string; mode?: string; hasWork: boolean } };

export class Memory {
  written: Promise<void> = Promise.resolve();
  private readonly unwritten = new Map<string, string>();
  private hasWarned = false;

  constructor(private readonly folder: string) {}

  async read<Name extends keyof Kept>(name: Name): Promise<Kept[Name] | undefined> {
    await this.written;
    try {
      const { version, value } = JSON.parse(await readFile(this.pathOf(name), "utf8"));
      return version === VERSION ? value : undefined;
    } catch {
      return undefined;
    }
  }

  /** Of the values that come during one write, only the last is written. */
  write<Name extends keyof Kept>(name: Name, value: Kept[Name]): void {
    const path = this.pathOf(name);
    if (!this.unwritten.has(path)) this.written = this.written.then(() => this.save(path));
    this.unwritten.set(path, JSON.stringify({ version: VERSION, value }));
  }

  private async save(path: string): Promise<void> {
    const [text = "", beside] = [this.unwritten.get(path), `${path}.${process.pid}`];
    this.unwritten.delete(path);
    try {
      await mkdir(this.folder, { recursive: true, mode: 0o700 });
      await writeFile(beside, text, { mode: 0o600 });
      await rename(beside, path);
    } catch (error) {
      if (!this.hasWarned)
        void vscode.window.showWarningMessage(`CodeWave cannot keep the chat for a reload. ${error}`);
      this.hasWarned = true;
    }
  }

  private pathOf(name: string): string {
    const project = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath ?? "";
    return join(
      this.folder,
      `${createHash("sha256").update(project).digest("hex").slice(0, 16)}-${name}.json`,
    );
  }
}
