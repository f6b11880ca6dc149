// A real editor with the packaged extension, a browser and the scripted model, in a temporary home.

import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Browser, chromium } from "playwright-core";

export const PATIENCE_MS = 120_000;

const REPOSITORY = resolve("../..");
const QUIET_EDITOR = {
  "telemetry.telemetryLevel": "off",
  "extensions.autoCheckUpdates": false,
  "extensions.autoUpdate": false,
  "extensions.ignoreRecommendations": true,
  "workbench.enableExperiments": false,
  "workbench.startupEditor": "none",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.reduceMotion": "on",
  "chat.disableAIFeatures": true,
  "git.enabled": false,
  "remote.autoForwardPorts": false,
  "editor.cursorBlinking": "solid",
  "security.workspace.trust.startupPrompt": "never",
  "window.autoDetectColorScheme": true,
};

export async function until(what: string, condition: () => unknown): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `Never happened: ${what}`);
    await sleep(50);
  }
}

export function alive(pid: number): boolean {
  assert.ok(pid > 0, `${pid} is not a process id.`);
  try {
    process.kill(pid, 0);
    // In a container, nothing may be there to reap an orphan.
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export class Stage {
  readonly root = realpathSync(mkdtempSync(join(tmpdir(), "cw-")));
  readonly project = this.path("project");
  address = "";
  browser?: Browser;
  private model?: ChildProcess;
  private editor?: ChildProcess;

  async start(): Promise<void> {
    const { CODE_SERVER, CHROMIUM, PATH } = process.env;
    assert.ok(CODE_SERVER && CHROMIUM, "Run this through test.sh.");
    const env = { PATH, HOME: this.root, LANG: "C.UTF-8" };
    this.model = spawn(join(REPOSITORY, ".venv/bin/python"), ["test/model.py"], {
      env: { ...env, PYTHONPATH: REPOSITORY },
      stdio: ["pipe", "pipe", "inherit"],
    });
    const model = await printed(this.model, /http:\S+(?=\n)/);

    // The real `codewave`, with a record of each start and of all that the extension sends.
    this.write(
      "codewave",
      [
        "#!/usr/bin/env bash",
        `export PATH='${this.path("bin")}':$PATH`,
        `echo $$ >> '${this.path("starts")}'`,
        `exec '${join(REPOSITORY, ".venv/bin/codewave")}' "$@" < <(tee -a '${this.path("sent")}')`,
      ].join("\n"),
      0o755,
    );
    // Were the real ssh to run, it would connect nowhere.
    const machine = 'ssh = "127.0.0.1"\nssh_options = ["-o", "ProxyCommand=false"]';
    this.write("home/config.toml", `[machines.far]\n${machine}\n`, 0o600);
    this.write("bin/ssh", readFileSync("test/ssh.sh", "utf8"), 0o755);
    this.write("editor/User/settings.json", JSON.stringify(QUIET_EDITOR));

    const folders = ["--user-data-dir", this.path("editor"), "--extensions-dir", this.path("extensions")];
    // The editor needs the newer Node that is installed beside it.
    const offline = { ...env, PATH: `${dirname(CODE_SERVER)}:${PATH}`, EXTENSIONS_GALLERY: "{}" };
    execFileSync(CODE_SERVER, [...folders, "--install-extension", resolve("codewave.vsix")], {
      env: offline,
    });
    const flags = [
      "--auth",
      "none",
      "--bind-addr",
      "127.0.0.1:0",
      "--disable-telemetry",
      "--disable-update-check",
      "--disable-proxy",
      // A closing page's farewell can be lost, and then the editor waits for it: three hours by default.
      "--reconnection-grace-time=60",
    ];
    this.editor = spawn(CODE_SERVER, [...folders, ...flags], {
      env: {
        ...offline,
        // The relative entry must not find the project's own program.
        PATH: `${offline.PATH}:project-bin`,
        CODEWAVE_HOME: this.path("home"),
        CODEWAVE_MODEL: "openai:scripted",
        CODEWAVE_BASE_URL: model,
        CODEWAVE_API_KEY: "scripted-key-0123456789",
      },
      stdio: ["ignore", "pipe", "ignore"],
      detached: true,
    });
    this.address = await printed(this.editor, /http:\/\/127\.0\.0\.1:\d+\//);
    this.browser = await chromium.launch({
      executablePath: CHROMIUM,
      timeout: PATIENCE_MS,
      handleSIGINT: false,
      // Only loopback resolves, so that nothing in the editor reaches the network.
      args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    });
  }

  async stop(): Promise<void> {
    await this.browser?.close();
    const { editor, model } = this;
    if (editor?.pid && running(editor)) {
      process.kill(-editor.pid, "SIGKILL");
      await once(editor, "exit");
    }
    if (model && running(model)) {
      model.stdin?.end();
      await once(model, "exit");
    }
    for (const pid of this.hosts()) process.kill(pid, "SIGTERM");
    await until("the hosts end", () => !this.hosts().length);
    // The test's commands end when the project is gone.
    rmSync(this.root, { recursive: true, force: true, maxRetries: 20 });
    assert.equal(model?.exitCode, 0, "The model refused a request.");
  }

  releaseReply(): void {
    this.model?.stdin?.write("\n");
  }

  /** A browser's editor is a remote one, whose machine settings have a file of their own. */
  configure(settings: object): void {
    this.write("editor/Machine/settings.json", JSON.stringify(settings));
  }

  starts(): number[] {
    return this.read("starts").split("\n").filter(Boolean).map(Number);
  }

  /** The live ones in the test's own home. */
  hosts(): number[] {
    const names = existsSync(this.path("home/apps")) ? readdirSync(this.path("home/apps")) : [];
    const entries = names
      .filter((name) => name.endsWith(".json"))
      .map((name) => this.read(`home/apps/${name}`));
    return entries
      .filter(Boolean)
      .map((entry) => JSON.parse(entry).pid)
      .filter(alive);
  }

  timesSent(method: string): number {
    return this.read("sent").split(`"${method}"`).length - 1;
  }

  path(name: string): string {
    return join(this.root, name);
  }

  read(name: string): string {
    return existsSync(this.path(name)) ? readFileSync(this.path(name), "utf8") : "";
  }

  write(name: string, text = "", mode = 0o644): void {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), text, { mode });
  }
}

function running(child: ChildProcess): boolean {
  return child.exitCode === null && child.signalCode === null;
}

async function printed(child: ChildProcess, pattern: RegExp): Promise<string> {
  let output = "";
  child.stdout?.on("data", (data) => {
    output += data;
  });
  await until(`${child.spawnfile} prints its address`, () => pattern.test(output) || !running(child));
  return pattern.exec(output)?.[0] ?? assert.fail(`${child.spawnfile} exited: ${output}`);
}
