import * as vscode from "vscode";
import { Chat } from "./chat";
import { resumeConversation, switchConversation } from "./conversations";
import { DIFF_SCHEME, Diffs } from "./diffs";
import { Memory } from "./memory";
import { News } from "./news";

let closeAll: (() => Promise<unknown>) | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const [diffs, news] = [new Diffs(), new News()];
  const memory = new Memory(context.globalStorageUri.fsPath);
  const chat = new Chat(context.extensionUri, diffs, news, memory);
  const { session } = chat;
  closeAll = () => Promise.all([memory.written, session.close()]);

  // Even with the chat hidden, work that was left running needs its screen back.
  void memory.read("conversation").then((last) => (last?.hasWork ? session.started() : undefined));

  const open = () => chat.reveal({ type: "focus" });
  const commands: Record<string, (argument?: unknown) => Promise<unknown>> = {
    open,
    tasks: (taskId) =>
      chat.reveal({ type: "showTasks", taskId: typeof taskId === "string" ? taskId : undefined }),
    stop: () => session.cancel(),
    background: () => session.background(),
    new: () => switchConversation(session).then(open),
    resume: () => resumeConversation(session).then(open),
  };

  context.subscriptions.push(
    news,
    chat.activeFile,
    vscode.window.registerWebviewViewProvider("codewave.chat", chat, {
      webviewOptions: { retainContextWhenHidden: true },
    }),
    vscode.workspace.registerTextDocumentContentProvider(DIFF_SCHEME, diffs),
    vscode.workspace.onDidGrantWorkspaceTrust(() => session.restart()),
    vscode.workspace.onDidChangeConfiguration(
      (change) => change.affectsConfiguration("codewave") && session.reconfigure(),
    ),
    ...Object.entries(commands).map(([name, run]) =>
      vscode.commands.registerCommand(`codewave.${name}`, (argument) => chat.reporting(run(argument))),
    ),
  );
}

export async function deactivate(): Promise<void> {
  await closeAll?.();
}
