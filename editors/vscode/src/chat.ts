// Joins the side-bar view to the session.

import * as vscode from "vscode";
import { ActiveFile } from "./active-file";
import type { Diffs } from "./diffs";
import { follow } from "./follower";
import type { Memory } from "./memory";
import type { FromView, Remedy, State, ToView } from "./messages";
import type { News } from "./news";
import { Session } from "./session";
import { Transcript } from "./transcript";
import { messageOf } from "./words";

const REMEDY_COMMANDS: Record<Exclude<Remedy, "restart">, [string, ...unknown[]]> = {
  new: ["codewave.new"],
  // In a remote window, the settings of a machine are not among the user's.
  settings: vscode.env.remoteName
    ? ["workbench.action.openRemoteSettings", { query: "codewave.path" }]
    : ["workbench.action.openSettings", "codewave.path"],
  trust: ["workbench.trust.manage"],
  folder: ["vscode.openFolder"],
};

export class Chat implements vscode.WebviewViewProvider {
  private readonly transcript = new Transcript((message) => this.post(message));
  readonly session: Session;
  readonly activeFile: ActiveFile;
  private returned: string[] = [];
  private view?: vscode.WebviewView;
  private listening = false;
  private onceListening?: ToView;
  private followed?: string;
  private unfollow?: () => void;

  constructor(
    private readonly root: vscode.Uri,
    private readonly diffs: Diffs,
    private readonly news: News,
    private readonly memory: Memory,
  ) {
    this.session = new Session(
      this.transcript,
      (state, before) => this.show(state, before),
      (text) => this.giveBack(text),
      memory,
    );
    this.activeFile = new ActiveFile(this.session, (inView) => this.post({ type: "inView", inView }));
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    this.view = view;
    const dist = vscode.Uri.joinPath(this.root, "dist");
    view.webview.options = { enableScripts: true, localResourceRoots: [dist] };
    view.webview.html = page(view.webview, dist);
    view.webview.onDidReceiveMessage((message: FromView) => this.reporting(this.handle(message)));
    view.onDidChangeVisibility(() => {
      this.follow(this.followed);
      this.showProposedEdit();
    });
    view.onDidDispose(() => {
      this.view = undefined;
      this.listening = false;
      this.follow(undefined);
    });
    void this.session.started();
  }

  /** Brings the view up, and gives it the message as soon as it can hear. */
  async reveal(message: ToView): Promise<void> {
    await vscode.commands.executeCommand("codewave.chat.focus");
    if (this.listening) this.post(message);
    else this.onceListening = message;
  }

  async reporting(work: Promise<unknown>): Promise<void> {
    try {
      await work;
    } catch (error) {
      // The end of the process has a message of its own.
      if (this.session.connected) this.transcript.add("note", asMarkdown(messageOf(error)), "error");
    }
  }

  private async handle(message: FromView): Promise<unknown> {
    const { session } = this;
    switch (message.type) {
      case "ready":
        return this.greet();
      case "prompt":
        return (
          (await session.prompt(message.text, this.activeFile.forPrompt())) || this.giveBack(message.text)
        );
      case "draft":
        return this.memory.write("draft", message.draft);
      case "toggleInView":
        return this.activeFile.toggle();
      case "stop":
        return session.cancel();
      case "background":
        return session.background();
      case "mode":
        return session.setMode(message.modeId);
      case "answer":
        return session.approvals.answer(message.id, message.answer);
      case "diff":
        return this.showDiff(message.id);
      case "remedy":
        return message.remedy === "restart"
          ? session.restart()
          : vscode.commands.executeCommand(...REMEDY_COMMANDS[message.remedy]);
      case "measure":
        return this.post({ type: "measured", tasks: await session.measuredTasks() });
      case "follow":
        return this.follow(message.taskId);
      case "stopTask":
        return session
          .stopTask(message.taskId)
          .then((pending) => pending && this.post({ type: "taskError", text: pending, isPending: true }))
          .catch((error) => this.post({ type: "taskError", text: messageOf(error) }));
      case "openLog":
        return vscode.commands.executeCommand("vscode.open", vscode.Uri.file(message.path));
    }
  }

  private giveBack(text: string): void {
    if (this.listening) this.post({ type: "unsent", text });
    else this.returned.push(text);
  }

  private async greet(): Promise<void> {
    const saved = await this.memory.read("draft");
    this.listening = true;
    this.post({ type: "draft", saved });
    for (const text of this.returned.splice(0)) this.giveBack(text);
    void this.activeFile.refresh();
    this.follow(undefined);
    this.post({ type: "state", state: this.session.state });
    this.transcript.resend();
    if (this.onceListening) this.post(this.onceListening);
    this.onceListening = undefined;
  }

  private show(state: State, before: State): void {
    this.post({ type: "state", state });
    this.news.show(state, before, this.view?.visible ?? false);
    if (state.phase !== before.phase || state.mode !== before.mode) void this.activeFile.refresh();
    const [asked, answered] = [state.questions[0], before.questions[0]];
    if (asked === answered) return;
    if (answered) void this.reporting(this.diffs.close(answered.id));
    this.showProposedEdit();
  }

  private showProposedEdit(): void {
    const asked = this.session.state.questions[0];
    if (asked && this.view?.visible) void this.reporting(this.showDiff(asked.id));
  }

  private async showDiff(id: string): Promise<void> {
    const question = this.session.state.questions.find((question) => question.id === id);
    const entry = this.transcript.get(id);
    if (question?.kind === "approval") await this.diffs.show(id, question.content, false);
    else if (entry?.kind === "call") await this.diffs.show(id, entry.content, entry.result === "ok");
  }

  private follow(taskId: string | undefined): void {
    this.unfollow?.();
    this.followed = taskId;
    this.unfollow =
      taskId && this.view?.visible
        ? follow(this.session, taskId, (message) => this.post(message))
        : undefined;
  }

  private post(message: ToView): void {
    if (this.listening) void this.view?.webview.postMessage(message);
  }
}

function asMarkdown(text: string): string {
  return text.replace(/[!-/:-@[-`{-~]/g, "\\$&");
}

function page(webview: vscode.Webview, dist: vscode.Uri): string {
  const nonce = crypto.randomUUID();
  const address = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(dist, name));
  const policy = `default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'nonce-${nonce}'; script-src 'nonce-${nonce}'`;
  return `<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<link rel="stylesheet" nonce="${nonce}" href="${address("view.css")}">
<title>CodeWave</title>
</head>
<body><script nonce="${nonce}" src="${address("view.js")}"></script></body>
</html>`;
}
