// What the extension and its view say to each other.

import type * as acp from "@agentclientprotocol/sdk";
import type { BackgroundTask } from "./background-task";

export type Tone = "info" | "warning" | "error" | BackgroundTask["status"];

export type Said = { id: string; kind: "user" | "reply" | "thought" | "note"; text: string; tone?: Tone };
export type Call = {
  id: string;
  kind: "call";
  title: string;
  status: acp.ToolCallStatus;
  /** CodeWave's finer word for how the call ended. */
  result?: string;
  content: acp.ToolCallContent[];
};
export type Plan = { id: string; kind: "plan"; steps: acp.PlanEntry[] };
export type Entry = Said | Call | Plan;

export type Approval = {
  id: string;
  kind: "approval" | "plan";
  title: string;
  content: acp.ToolCallContent[];
  options: acp.PermissionOption[];
  /** What "always" and "session" would allow. */
  rules: string[];
};
/** A question of the model or of an MCP server, which asks for no permission. */
export type Inquiry = {
  id: string;
  kind: "inquiry";
  title: string;
  choices: { const: string; description?: string }[];
  several: boolean;
  takesText: boolean;
};
export type Question = Approval | Inquiry;

export type Verdict = { optionId: string; reason?: string; rules?: string[] };
/** Without `content`, the question is skipped. */
export type Reply = { content?: { choice?: string | string[]; text?: string } };

/** The file that goes with the next prompt, unless it is left out or withheld. */
export type InView = { label: string; path: string; status: "sent" | "left out" | "withheld" };
export type Draft = { draft: string; history?: string[] };

export type Remedy = "restart" | "new" | "settings" | "trust" | "folder";
export type Problem = {
  title: string;
  text: string;
  detail?: string;
  remedies: Partial<Record<Remedy, string>>;
};

export type State = {
  phase: "starting" | "ready" | "stopped";
  problem?: Problem;
  busy: boolean;
  releasable: boolean;
  tasks: BackgroundTask[];
  questions: Question[];
  /** The prompts whose turn has not begun. */
  waiting: string[];
  commands: acp.AvailableCommand[];
  modes: acp.SessionMode[];
  mode?: string;
};

export type TaskOutput = Pick<BackgroundTask, "status" | "exitCode" | "outputPath"> & {
  stdout: string;
  stderr: string;
};

export type ToView =
  | { type: "state"; state: State }
  | { type: "entries"; changed: Entry[]; removed: string[] }
  | { type: "focus" }
  | { type: "unsent"; text: string }
  | { type: "draft"; saved?: Draft }
  | { type: "inView"; inView?: InView }
  | { type: "showTasks"; taskId?: string }
  | { type: "measured"; tasks: BackgroundTask[] }
  | { type: "output"; taskId: string; output: TaskOutput }
  | { type: "taskError"; text: string; isPending?: boolean };

export type FromView =
  | { type: "ready" | "stop" | "background" | "measure" | "toggleInView" }
  | { type: "draft"; draft: Draft }
  | { type: "prompt"; text: string }
  | { type: "mode"; modeId: string }
  | { type: "answer"; id: string; answer: Verdict | Reply }
  | { type: "diff"; id: string }
  | { type: "remedy"; remedy: Remedy }
  | { type: "follow"; taskId?: string }
  | { type: "stopTask"; taskId: string }
  | { type: "openLog"; path: string };

export const STARTING: State = {
  phase: "starting",
  busy: false,
  releasable: false,
  tasks: [],
  questions: [],
  waiting: [],
  commands: [],
  modes: [],
};
