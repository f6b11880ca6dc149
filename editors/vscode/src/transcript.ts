// The conversation as the chat shows it. It lives here because the editor may rebuild the view.

import type * as acp from "@agentclientprotocol/sdk";
import type { BackgroundTask } from "./background-task";
import type { Call, Entry, Said, Tone, ToView } from "./messages";

const FRAME_MS = 50;

type Facts = {
  busy?: boolean;
  releasable?: boolean;
  notice?: { event: string; task: BackgroundTask };
  note?: Tone;
  voids?: string;
  result?: string;
  line?: number;
  waiting?: string[];
  returned?: string[];
  ended?: boolean;
  rules?: string[];
  live?: string;
};

export function factsOf(message: { _meta?: Record<string, unknown> | null }): Facts {
  return message._meta?.codewave ?? {};
}

export class Transcript {
  private readonly entries = new Map<string, Entry>();
  private readonly unsent = new Set<string>();
  /** Some models give calls of different turns the same id. */
  private readonly calls = new Map<string, Call>();
  private timer?: NodeJS.Timeout;
  private count = 0;
  private era = 0;

  constructor(private readonly post: (message: ToView) => void) {}

  get(id: string): Entry | undefined {
    return this.entries.get(id);
  }

  add(kind: Said["kind"], text: string, tone?: Tone): void {
    this.put({ id: this.newId(), kind, text, tone });
  }

  clear(): void {
    for (const id of this.entries.keys()) this.touch(id);
    this.entries.clear();
    this.calls.clear();
    this.era++;
  }

  resend(): void {
    this.unsent.clear();
    for (const id of this.entries.keys()) this.touch(id);
  }

  interruptCalls(): void {
    for (const call of this.calls.values()) {
      if (call.status === "pending" || call.status === "in_progress") {
        this.put(Object.assign(call, { status: "failed", result: "interrupted" }));
      }
    }
  }

  apply(update: acp.SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "user_message_chunk":
        this.append("user", update);
        break;
      case "agent_thought_chunk":
        this.append("thought", update);
        break;
      case "agent_message_chunk":
        this.message(update);
        break;
      case "tool_call":
        this.calls.set(update.toolCallId, {
          id: this.newId(),
          kind: "call",
          title: "",
          status: "pending",
          content: [],
        });
        this.updateCall(update);
        break;
      case "tool_call_update":
        this.updateCall(update);
        break;
      case "plan":
        this.put({ id: this.newId(), kind: "plan", steps: update.entries });
    }
  }

  private message(chunk: acp.ContentChunk): void {
    const { notice, note, voids } = factsOf(chunk);
    for (const id of voids ? [this.idOf("reply", voids), this.idOf("thought", voids)] : []) {
      this.entries.delete(id);
      this.touch(id);
    }
    if (notice) this.append("note", chunk, notice.event === "ended" ? notice.task.status : "running");
    else this.append(note ? "note" : "reply", chunk, note);
  }

  private append(kind: Said["kind"], chunk: acp.ContentChunk, tone?: Tone): void {
    const id = this.idOf(kind, chunk.messageId);
    const before = (this.entries.get(id) as Said | undefined)?.text ?? "";
    const text = chunk.content.type === "text" ? chunk.content.text : ` [${chunk.content.type}]`;
    this.put({ id, kind, text: before + text, tone });
  }

  private updateCall(update: acp.ToolCallUpdate): void {
    const call = this.calls.get(update.toolCallId);
    if (!call) return;
    call.title = update.title ?? call.title;
    call.status = update.status ?? call.status;
    call.content = update.content ?? call.content;
    call.result = factsOf(update).result;
    this.put(call);
  }

  /** Each process numbers its messages from one, and a thought shares its reply's number. */
  private idOf(kind: Said["kind"], messageId?: string | null): string {
    return `${this.era}:${kind}:${messageId}`;
  }

  private newId(): string {
    return String(++this.count);
  }

  private put(entry: Entry): void {
    this.entries.set(entry.id, entry);
    this.touch(entry.id);
  }

  /** A fast stream costs the view one repaint a frame. */
  private touch(id: string): void {
    this.unsent.add(id);
    this.timer ??= setTimeout(() => {
      const ids = [...this.unsent];
      this.unsent.clear();
      this.timer = undefined;
      const changed = ids.flatMap((id) => this.entries.get(id) ?? []);
      this.post({ type: "entries", changed, removed: ids.filter((id) => !this.entries.has(id)) });
    }, FRAME_MS);
  }
}
