// What waits for the person, just above the prompt: a problem, or the oldest question.

import type { Problem, Question, Remedy, State } from "../messages";
import { contentOf } from "./conversation";
import { button, element, fill, send } from "./dom";

export class Attention {
  readonly root = element("div", { className: "attention", role: "alert" });
  private shown = "";

  /** Focus never moves to a question, so that a key meant for the prompt cannot answer it. */
  constructor(private readonly returnFocus: () => void) {}

  show({ problem, questions: [question] }: State): void {
    const subject = JSON.stringify(problem ?? question?.id ?? "");
    if (subject === this.shown) return;
    this.shown = subject;
    if (this.root.contains(document.activeElement)) this.returnFocus();
    fill(this.root, problem ? problemCard(problem) : question && questionCard(question));
  }
}

function problemCard({ title, text, detail, remedies }: Problem): HTMLElement {
  const choices = Object.entries(remedies).map(([remedy, label], index) =>
    button(label, index ? "secondary" : "primary", () => send({ type: "remedy", remedy: remedy as Remedy })),
  );
  return card(
    "problem error",
    title,
    [element("p", {}, text), ...(detail ? [element("pre", {}, detail)] : [])],
    choices,
  );
}

function questionCard({ id, title, content, options }: Question): HTMLElement {
  const choices = options.map(({ name, kind, optionId }) =>
    button(name, kind === "allow_once" ? "primary" : "secondary", () =>
      send({ type: "answer", id, optionId }),
    ),
  );
  return card(
    "question warning",
    "Allow this?",
    [element("p", {}, title), ...contentOf(id, content)],
    choices,
  );
}

function card(kind: string, title: string, body: HTMLElement[], choices: HTMLElement[]): HTMLElement {
  return element(
    "section",
    { className: `card ${kind}` },
    element("h3", {}, title),
    element("div", { className: "body" }, ...body),
    element("div", { className: "choices" }, ...choices),
  );
}
