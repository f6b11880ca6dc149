// Building blocks of the view. A string child is always text; only `markdown` makes markup.

import MarkdownIt from "markdown-it";
import type { Draft, FromView } from "../messages";

type Child = Node | string | false | null | undefined;

export const editor = acquireVsCodeApi<Draft>();

const renderer = new MarkdownIt({ html: false }).disable("image");
renderer.validateLink = (url) => /^https?:\/\//i.test(url);

export function send(message: FromView): void {
  editor.postMessage(message);
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  fill(made, ...children);
  return made;
}

export function fill(parent: Element, ...children: Child[]): void {
  parent.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

export function button(label: string, className: string, onclick: () => void, title = ""): HTMLButtonElement {
  // The second half of a double click would land on what took the button's place, such as the next question.
  return element("button", { className, title, onclick: (event) => event.detail < 2 && onclick() }, label);
}

export function markdown(text: string): HTMLElement {
  const made = element("div", { className: "markdown" });
  made.innerHTML = renderer.render(text);
  return made;
}

/** Leaves the children that are unchanged, and with them the selection and the focus. */
export function patch(parent: Element, children: Node[]): void {
  const old = [...parent.childNodes];
  for (const [index, child] of children.entries()) {
    const before = old[index];
    if (!before) parent.append(child);
    else if (!before.isEqualNode(child)) before.replaceWith(child);
  }
  for (const extra of old.slice(children.length)) extra.remove();
}

/** Keeps the end in sight as the content grows, unless the person has scrolled away from it. */
export function followEnd(
  scroller: HTMLElement,
  content: HTMLElement,
  scrolled?: (following: boolean) => void,
): () => void {
  let following = true;
  let top = 0;
  const toEnd = () => {
    following = true;
    scroller.scrollTop = scroller.scrollHeight;
    top = scroller.scrollTop;
  };
  scroller.addEventListener("scroll", () => {
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 4;
    following = atEnd || (following && scroller.scrollTop >= top);
    top = scroller.scrollTop;
    scrolled?.(following);
  });
  const observer = new ResizeObserver(() => following && toEnd());
  observer.observe(scroller);
  observer.observe(content);
  return toEnd;
}

/** The editor would act on the key too, if it got as far as the window. */
export function consume(event: KeyboardEvent): void {
  event.preventDefault();
  event.stopPropagation();
}
