// The permission requests that wait for an answer.

import { randomUUID } from "node:crypto";
import type * as acp from "@agentclientprotocol/sdk";
import type { Question } from "./messages";

type Waiting = {
  question: Question;
  callId: string;
  resolve: (response: acp.RequestPermissionResponse) => void;
};

export class Approvals {
  private readonly waiting = new Map<string, Waiting>();

  constructor(private readonly changed: (questions: Question[]) => void) {}

  ask(
    { toolCall, options }: acp.RequestPermissionRequest,
    withdrawn: AbortSignal,
  ): Promise<acp.RequestPermissionResponse> {
    const question = {
      id: randomUUID(),
      title: toolCall.title ?? "",
      content: toolCall.content ?? [],
      options,
    };
    withdrawn.addEventListener("abort", () => this.answer(question.id));
    return new Promise((resolve) => {
      this.waiting.set(question.id, { question, callId: toolCall.toolCallId, resolve });
      this.announce();
    });
  }

  /** Without an option, the question is dismissed. */
  answer(id: string, optionId?: string): void {
    this.waiting
      .get(id)
      ?.resolve({ outcome: optionId ? { outcome: "selected", optionId } : { outcome: "cancelled" } });
    if (this.waiting.delete(id)) this.announce();
  }

  /** Dismisses the questions about one call, or all of them. */
  dismiss(callId?: string): void {
    for (const [id, waiting] of this.waiting) {
      if (callId === undefined || waiting.callId === callId) this.answer(id);
    }
  }

  private announce(): void {
    this.changed([...this.waiting.values()].map(({ question }) => question));
  }
}
