// The prompt, with its history, its command hints and the turn's buttons.

import { type Draft, type InView, STARTING, type State } from "../messages";
import { button, consume, editor, element, fill, patch, send } from "./dom";

const REMEMBERED_PROMPTS = 50;
const IN_VIEW_HINTS = {
  sent: "It goes with the prompt. Click to leave it out.",
  "left out": "Click to send it with the prompt.",
  withheld: "It is secret, denied or outside the project, so it is never sent by itself.",
};

export class Composer {
  private state = STARTING;
  /** Newest first. */
  private history: string[] = [];
  private isRestored = false;
  private hinted = 0;
  private readonly input = element("textarea", {
    rows: 2,
    ariaLabel: "Prompt",
    placeholder: "Ask CodeWave, or type /",
  });
  private readonly hints = element("div", { className: "hints", tabIndex: -1 });
  private readonly inView = button("", "in-view", () => this.act("toggleInView"));
  private readonly activity = element("span", { className: "activity", role: "status" });
  private readonly mode = element("select", { ariaLabel: "Permission mode" });
  private readonly background = button(
    "Send to background",
    "secondary",
    () => this.act("background"),
    "Ctrl+B",
  );
  private readonly stop = button("Stop", "secondary", () => this.act("stop"), "Esc");
  private readonly submit = button("Send", "primary", () => this.send(), "Enter");
  readonly root = element(
    "footer",
    {},
    this.hints,
    this.input,
    this.inView,
    element("div", { className: "bar" }, this.mode, this.stop, this.submit),
  );
  readonly turn = element("div", { className: "bar turn" }, this.activity, this.background);

  constructor(private readonly on: { tasks: () => void; sent: () => void }) {
    this.input.oninput = () => this.edited();
    this.input.onkeydown = (event) => this.key(event);
    this.mode.onchange = () => send({ type: "mode", modeId: this.mode.value });
    this.show(this.state);
    this.showInView(undefined);
  }

  get releasable(): boolean {
    return this.state.releasable;
  }

  focus(): void {
    this.input.focus();
  }

  show(state: State): void {
    this.state = state;
    const working = state.questions.length ? "Waiting for you" : "Working…";
    this.activity.textContent = state.phase === "starting" ? "Starting…" : state.busy ? working : "";
    this.turn.hidden = !this.activity.textContent;
    this.background.hidden = !state.releasable;
    this.stop.hidden = !state.busy;
    this.submit.disabled = state.phase === "stopped";
    this.mode.hidden = !state.modes.length;
    patch(
      this.mode,
      state.modes.map(({ id, name, description }) =>
        element("option", { value: id, title: description ?? "" }, name),
      ),
    );
    this.mode.value = state.mode ?? "";
    this.showHints();
  }

  /** The first release kept the draft in the view's own state. */
  restore(saved: Draft | undefined = editor.getState()): void {
    this.history = [...new Set([...this.history, ...(saved?.history ?? [])])];
    this.input.value = [saved?.draft, this.input.value].filter(Boolean).join("\n");
    this.isRestored = true;
    this.edited();
  }

  showInView(inView: InView | undefined): void {
    this.inView.hidden = !inView;
    if (!inView) return;
    const { label, path, status } = inView;
    this.inView.disabled = status === "withheld";
    this.inView.ariaPressed = String(status === "sent");
    this.inView.title = `${path}\n${IN_VIEW_HINTS[status]}`;
    fill(
      this.inView,
      element("span", { className: "title" }, label),
      element("span", { className: "muted" }, status === "sent" ? "✕" : status),
    );
  }

  giveBack(text: string): void {
    this.input.value = [this.input.value, text].filter(Boolean).join("\n");
    this.edited();
  }

  private act(type: "stop" | "background" | "toggleInView"): void {
    send({ type });
    this.focus();
  }

  private key(event: KeyboardEvent): void {
    if (event.isComposing || event.shiftKey) return;
    const completion = this.matches()[this.hinted];
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (event.key === "Enter") this.enter(completion);
    else if (event.key === "Tab" && completion) this.write(`/${completion.name} `);
    else if (!step || !(this.recall(-step) || this.moveHint(step))) return;
    consume(event);
  }

  /** The start of a command is completed, and run unless the command wants more. */
  private enter(completion?: State["commands"][number]): void {
    if (completion && `/${completion.name}` !== this.input.value.toLowerCase()) {
      const wantsMore =
        completion.input && "hint" in completion.input && !String(completion.input.hint).startsWith("[");
      this.write(`/${completion.name}${wantsMore ? " " : ""}`);
      if (wantsMore) return;
    }
    this.send();
  }

  /** Never replaces text that is not in the history itself. */
  private recall(older: number): boolean {
    const { value, selectionStart } = this.input;
    const at = this.history.indexOf(value);
    const passed = older > 0 ? value.slice(0, selectionStart) : value.slice(selectionStart);
    if ((value && at < 0) || passed.includes("\n")) return false;
    this.write(at + older < 0 ? "" : (this.history[at + older] ?? value));
    return true;
  }

  private moveHint(step: number): boolean {
    const count = this.matches().length;
    if (!count) return false;
    this.hinted = (this.hinted + step + count) % count;
    this.showHints();
    this.hints.children[this.hinted]?.scrollIntoView({ block: "nearest" });
    return true;
  }

  private send(): void {
    const text = this.input.value.trimEnd(); // A space in front makes a command plain text.
    if (!text || this.state.phase === "stopped") return;
    this.history = [...new Set([text, ...this.history])].slice(0, REMEMBERED_PROMPTS);
    this.write("");
    if (text.toLowerCase() === "/tasks") {
      this.on.tasks();
    } else {
      send({ type: "prompt", text });
      this.on.sent();
    }
  }

  private write(text: string): void {
    this.input.value = text;
    this.focus();
    this.edited();
  }

  private matches(): State["commands"] {
    const typed = this.input.value.toLowerCase();
    const found = typed ? this.state.commands.filter(({ name }) => `/${name}`.startsWith(typed)) : [];
    return found.toSorted((a, b) => Number(`/${b.name}` === typed) - Number(`/${a.name}` === typed));
  }

  private edited(): void {
    if (this.isRestored) send({ type: "draft", draft: { draft: this.input.value, history: this.history } });
    this.hinted = 0;
    this.showHints();
  }

  private showHints(): void {
    const hint = ({ name, description }: State["commands"][number], index: number) =>
      element(
        "div",
        {
          className: index === this.hinted ? "chosen" : "",
          title: description,
          onclick: () => this.write(`/${name} `),
        },
        `/${name} `,
        element("span", { className: "muted" }, description),
      );
    patch(this.hints, this.matches().map(hint));
  }
}
