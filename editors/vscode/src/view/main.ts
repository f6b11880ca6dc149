import type { ToView } from "../messages";
import { Attention } from "./attention";
import { Composer } from "./composer";
import { Conversation } from "./conversation";
import { consume, send } from "./dom";
import { TasksDialog } from "./tasks-dialog";
import "./base.css";
import "./chat.css";
import "./tasks.css";

const conversation = new Conversation();
const composer: Composer = new Composer({ tasks: () => dialog.open(), sent: conversation.toEnd });
const attention = new Attention(() => composer.focus());
const dialog = new TasksDialog(() => composer.focus());
document.body.append(conversation.root, composer.turn, attention.root, composer.root, dialog.root);

function hear(message: ToView): void {
  switch (message.type) {
    case "state":
      for (const part of [conversation.waiting, composer, attention, dialog]) part.show(message.state);
      break;
    case "entries":
      conversation.show(message.changed, message.removed);
      break;
    case "focus":
      dialog.close();
      composer.focus();
      break;
    case "unsent":
      composer.giveBack(message.text);
      break;
    case "draft":
      composer.restore(message.saved);
      break;
    case "inView":
      composer.showInView(message.inView);
      break;
    case "showTasks":
      dialog.open(message.taskId);
      break;
    case "measured":
      dialog.showPorts(message.tasks);
      break;
    case "output":
      dialog.showOutput(message.taskId, message.output);
      break;
    case "taskError":
      dialog.showError(message.text, message.isPending);
  }
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (dialog.root.open) dialog.key(event);
  else if (event.key === "Escape" && !event.repeat) send({ type: "stop" });
  else if (event.key === "b" && event.ctrlKey && composer.releasable) {
    consume(event);
    send({ type: "background" });
  }
});
window.addEventListener("focus", () => {
  if (document.activeElement === document.body) (dialog.root.open ? dialog : composer).focus();
});
window.addEventListener("message", (event: MessageEvent<ToView>) => hear(event.data));
send({ type: "ready" });
