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

export type Question = {
  id: string;
  title: string;
  content: acp.ToolCallContent[];
  options: acp.PermissionOption[];
};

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
  | { type: "showTasks"; taskId?: string }
  | { type: "measured"; tasks: BackgroundTask[] }
  | { type: "output"; taskId: string; output: TaskOutput }
  | { type: "taskError"; text: string };

export type FromView =
  | { type: "ready" | "stop" | "background" | "measure" }
  | { type: "prompt"; text: string }
  | { type: "mode"; modeId: string }
  | { type: "answer"; id: string; optionId: string }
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
  commands: [],
  modes: [],
};
