// The prompt, with its command hints and the turn's buttons.

import { STARTING, type State } from "../messages";
import { button, consume, editor, element, fill, patch, send } from "./dom";

export class Composer {
  private state = STARTING;
  private readonly input = element("textarea", {
    rows: 2,
    ariaLabel: "Prompt",
    placeholder: "Ask CodeWave, or type /",
    value: editor.getState()?.draft ?? "",
  });
  private readonly hints = element("div", { className: "hints", tabIndex: -1 });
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
    element("div", { className: "bar" }, this.mode, this.submit),
  );
  readonly turn = element("div", { className: "bar turn" }, this.activity, this.background, this.stop);

  constructor(private readonly on: { tasks: () => void; sent: () => void }) {
    this.input.oninput = () => this.edited();
    this.input.onkeydown = (event) => this.key(event);
    this.mode.onchange = () => send({ type: "mode", modeId: this.mode.value });
    this.show(this.state);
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
    this.edited();
  }

  private act(type: "stop" | "background"): void {
    send({ type });
    this.focus();
  }

  private key(event: KeyboardEvent): void {
    if (event.isComposing || event.shiftKey) return;
    const completion = this.matches()[0];
    if (event.key === "Enter") this.send();
    else if (event.key === "Tab" && completion) this.write(`/${completion.name} `);
    else return;
    consume(event);
  }

  private send(): void {
    const text = this.input.value.trim();
    if (!text || this.state.phase === "stopped") return;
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
    return typed ? this.state.commands.filter(({ name }) => `/${name}`.startsWith(typed)) : [];
  }

  private edited(): void {
    editor.setState({ draft: this.input.value });
    const hint = ({ name, description }: State["commands"][number]) =>
      element(
        "div",
        { title: description, onclick: () => this.write(`/${name} `) },
        `/${name} `,
        element("span", { className: "muted" }, description),
      );
    fill(this.hints, ...this.matches().map(hint));
  }
}
