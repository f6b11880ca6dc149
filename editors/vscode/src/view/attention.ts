// What waits for the person, just above the prompt: a problem, or the oldest question.

import type { Approval, Inquiry, Problem, Question, Remedy, State } from "../messages";
import { contentOf } from "./conversation";
import { button, consume, element, fill, send } from "./dom";

// The options' own names spell out the rules, which the person may edit here.
const RULE_CHOICES: Record<string, string> = { always: "Always allow", session: "Allow for this session" };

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

function questionCard(question: Question): HTMLElement {
  return question.kind === "inquiry" ? inquiryCard(question) : approvalCard(question);
}

function approvalCard({ id, kind, title, content, options, rules }: Approval): HTMLElement {
  const answer = (optionId: string) => {
    const edited = ruleFields.map((each) => each.value.trim()).filter(Boolean);
    send({ type: "answer", id, answer: { optionId, reason: reason.value, rules: edited } });
  };
  const reason = field(
    kind === "plan" ? "What to change" : "Reason to deny",
    () => reason.value.trim() && answer("deny"),
  );
  const ruleFields = rules.map((value) =>
    element("textarea", { ariaLabel: "Rule", value, spellcheck: false }),
  );
  const choices = options.map(({ name, optionId }, index) =>
    button((rules.length && RULE_CHOICES[optionId]) || name, index ? "secondary" : "primary", () =>
      answer(optionId),
    ),
  );
  const body = [...(kind === "plan" ? [] : [element("p", {}, title)]), ...contentOf(id, content)];
  const made = card("question warning", kind === "plan" ? "Accept this plan?" : "Allow this?", body, choices);
  if (rules.length) {
    const caption = element("span", { className: "muted" }, "Rules for “always” and “this session”:");
    made.lastChild?.before(element("div", { className: "rules" }, caption, ...ruleFields));
  }
  made.append(reason);
  return made;
}

function inquiryCard({ id, title, choices, several, takesText }: Inquiry): HTMLElement {
  const boxes = choices.map((choice) =>
    element("input", { type: several ? "checkbox" : "radio", name: "choice", value: choice.const }),
  );
  const picked = () => boxes.filter((box) => box.checked).map((box) => box.value);
  const answer = () => {
    const content = { choice: several ? picked() : picked()[0], text: words.value };
    if (!submit.disabled) send({ type: "answer", id, answer: { content } });
  };
  const words = field(choices.length ? "In your own words" : "Your answer", answer);
  const submit = button("Answer", "primary", answer);
  submit.disabled = !several;
  const rows = choices.map((choice, index) =>
    element(
      "label",
      {},
      boxes[index],
      element(
        "span",
        {},
        choice.const,
        choice.description && element("div", { className: "muted" }, choice.description),
      ),
    ),
  );
  const skip = button("Skip", "secondary", () => send({ type: "answer", id, answer: {} }));
  const body = [element("p", { className: "asked" }, title), ...rows, ...(takesText ? [words] : [])];
  const made = card("question running", "CodeWave asks", body, [submit, skip]);
  made.oninput = ({ target }) => {
    // One answer counts, so only one may show.
    if (!several && target === words) for (const box of boxes) box.checked = false;
    else if (!several) words.value = "";
    submit.disabled = !several && !picked().length && !words.value.trim();
  };
  return made;
}

function field(label: string, entered: () => void): HTMLInputElement {
  const onkeydown = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || event.isComposing) return;
    consume(event);
    entered();
  };
  return element("input", { ariaLabel: label, placeholder: label, onkeydown });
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
