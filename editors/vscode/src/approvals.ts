// The permission requests and the questions that wait for an answer.

import { randomUUID } from "node:crypto";
import type * as acp from "@agentclientprotocol/sdk";
import type { Inquiry, Question, Reply, Verdict } from "./messages";
import { factsOf } from "./transcript";

type Waiting = { question: Question; callId?: string; resolve: (answer?: Verdict | Reply) => void };
/** The one shape of form that CodeWave sends. */
type Form = {
  toolCallId?: string;
  requestedSchema?: {
    properties?: {
      choice?: { oneOf?: Inquiry["choices"]; items?: { anyOf: Inquiry["choices"] } };
      text?: object;
    };
  };
};

export class Approvals {
  private readonly waiting = new Map<string, Waiting>();

  constructor(private readonly changed: (questions: Question[]) => void) {}

  async ask(
    request: acp.RequestPermissionRequest,
    withdrawn: AbortSignal,
  ): Promise<acp.RequestPermissionResponse> {
    const { toolCall, options } = request;
    const question: Question = {
      id: randomUUID(),
      kind: toolCall.kind === "switch_mode" ? "plan" : "approval",
      title: toolCall.title ?? "",
      content: toolCall.content ?? [],
      options,
      rules: factsOf(request).rules ?? [],
    };
    const answer = await this.wait(question, toolCall.toolCallId, withdrawn);
    if (!answer || !("optionId" in answer)) return { outcome: { outcome: "cancelled" } };
    const { optionId, ...codewave } = answer;
    return { outcome: { outcome: "selected", optionId }, _meta: { codewave } };
  }

  async inquire(
    request: acp.CreateElicitationRequest,
    withdrawn: AbortSignal,
  ): Promise<acp.CreateElicitationResponse> {
    const { toolCallId, requestedSchema } = request as Form;
    const { choice, text } = requestedSchema?.properties ?? {};
    const question: Question = {
      id: randomUUID(),
      kind: "inquiry",
      title: request.message,
      choices: choice?.items?.anyOf ?? choice?.oneOf ?? [],
      several: Boolean(choice?.items),
      takesText: Boolean(text),
    };
    const answer = await this.wait(question, toolCallId, withdrawn);
    if (answer && "content" in answer) return { action: "accept", content: answer.content };
    return { action: answer ? "decline" : "cancel" };
  }

  /** Without an answer, the question is dismissed. */
  answer(id: string, answer?: Verdict | Reply): void {
    this.waiting.get(id)?.resolve(answer);
    if (this.waiting.delete(id)) this.announce();
  }

  /** Dismisses the questions about one call, or all of them. */
  dismiss(callId?: string): void {
    for (const [id, waiting] of this.waiting) {
      if (callId === undefined || waiting.callId === callId) this.answer(id);
    }
  }

  private wait(
    question: Question,
    callId: string | undefined,
    withdrawn: AbortSignal,
  ): Promise<Verdict | Reply | undefined> {
    withdrawn.addEventListener("abort", () => this.answer(question.id));
    return new Promise((resolve) => {
      this.waiting.set(question.id, { question, callId, resolve });
      this.announce();
    });
  }

  private announce(): void {
    this.changed([...this.waiting.values()].map(({ question }) => question));
  }
}
