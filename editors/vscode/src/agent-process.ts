// The `codewave acp` process, and what to say when it cannot start or ends.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { homedir } from "node:os";
import { isAbsolute } from "node:path";
import { Readable, Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import type { Problem } from "./messages";

const STDERR_CHARACTERS = 2000;
const LAST_WORDS_MS = 300;
// Longer than CodeWave's own patience with a turn or a task that will not stop.
const EXIT_MS = 20_000;

const SETTING_REMEDIES = { settings: "Open the setting", restart: "Try again" };

export class StartError extends Error {
  constructor(readonly problem: Problem) {
    super(problem.text);
  }
}

export class AgentProcess {
  readonly stream: acp.Stream;
  readonly ended: Promise<Problem>;
  private stderr = "";
  private abandoned = false;

  /** Throws `StartError`. */
  static async start(): Promise<AgentProcess> {
    const settings = vscode.workspace.getConfiguration("codewave");
    const path = String(settings.get("path") || "codewave")
      .trim()
      .replace(/^~(?=\/)/, homedir);
    if (path.includes("/") && !isAbsolute(path)) {
      const text = `The setting codewave.path is ${path}. Give an absolute path, or a name on PATH.`;
      throw new StartError({ title: "CodeWave's path is relative", text, remedies: SETTING_REMEDIES });
    }
    try {
      // In the workspace, a relative entry of PATH or a version manager would let it choose the program.
      const child = spawn(path, ["acp", "--hosted", ...settings.get<string[]>("arguments", [])], {
        cwd: "/",
      });
      await new Promise((resolve, reject) => child.on("spawn", resolve).on("error", reject));
      return new AgentProcess(child);
    } catch (error) {
      throw new StartError(unstartable(path, error as NodeJS.ErrnoException));
    }
  }

  private constructor(private readonly child: ChildProcessWithoutNullStreams) {
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.stderr = (this.stderr + text).slice(-STDERR_CHARACTERS);
    });
    this.stream = acp.ndJsonStream(
      Writable.toWeb(child.stdin),
      Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>,
    );
    this.ended = new Promise((resolve) => child.on("exit", () => resolve(this.describeEnd())));
  }

  /** At the end of its input it exits, and leaves the conversation to its host. */
  async stop(): Promise<void> {
    this.child.stdin.end();
    const deadline = setTimeout(() => this.child.kill("SIGKILL"), EXIT_MS);
    await this.ended;
    clearTimeout(deadline);
  }

  /** For a program that has not answered, and so may not be reading its input. */
  abandon(): void {
    this.abandoned = true;
    this.child.kill("SIGTERM");
  }

  private async describeEnd(): Promise<Problem> {
    const { stderr, signalCode, exitCode } = this.child;
    // A process that it started may hold the pipe open.
    await Promise.race([Promise.allSettled([finished(stderr)]), sleep(LAST_WORDS_MS)]);
    const detail = this.stderr.trim();
    if (this.abandoned) {
      const text = "Its process was ended. Check the settings codewave.path and codewave.arguments.";
      return { title: "CodeWave did not answer", text, detail, remedies: SETTING_REMEDIES };
    }
    return {
      title: "CodeWave stopped",
      text: signalCode
        ? `Its process was ended by ${signalCode}.`
        : `Its process exited with code ${exitCode}.`,
      detail,
      remedies: { restart: "Restart and load the session" },
    };
  }
}

function unstartable(path: string, error: NodeJS.ErrnoException): Problem {
  if (error.code === "ENOENT") {
    return {
      title: "CodeWave was not found",
      text: `There is no executable ${path}. Put its path in the setting codewave.path, or install it by running this in a clone of CodeWave:`,
      detail: "pipx install .",
      remedies: SETTING_REMEDIES,
    };
  }
  const reason = error.code === "EACCES" ? "It is not an executable file." : `${error.message}.`;
  return {
    title: "CodeWave could not start",
    text: `${path} cannot be run. ${reason} Check the settings codewave.path and codewave.arguments.`,
    remedies: SETTING_REMEDIES,
  };
}
