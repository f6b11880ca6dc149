// Generated from the Python model by `npm run task-type`. Do not edit.

/**
 * A command, a subagent or a workflow at one moment.
 */
export interface BackgroundTask {
  id: string;
  type: "shell" | "subagent" | "workflow";
  status: "running" | "completed" | "failed" | "killed";
  description: string;
  command: string | null;
  startTime: number;
  endTime: number | null;
  exitCode: number | null;
  outputPath: string;
  ports: number[];
  waitingFor: ("slot" | "approval" | "input") | null;
  sessionId: string;
  /**
   * Why it failed or was stopped, beyond its exit code.
   */
  reason: string | null;
  stoppedBy: ("user" | "model" | "app") | null;
  service: boolean;
  keep: boolean;
  interactive: boolean;
  /**
   * It holds the processes that a finished command left running.
   */
  leftover: boolean;
  /**
   * It runs in the sandbox. Only sandboxed commands reach an offline one's ports.
   */
  sandbox: ("offline" | "online") | null;
  /**
   * The machine that it runs on, if it is not this one.
   */
  machine: string | null;
  /**
   * What holds a running task up there.
   */
  machineState: ("connecting" | "syncing" | "pending" | "unreachable" | "stopping") | null;
  /**
   * More on that, such as Slurm's reason.
   */
  machineNote: string | null;
  cpuPercent: number | null;
  memoryBytes: number | null;
  steps: WorkflowStep[];
}
export interface WorkflowStep {
  id: string;
  status: "pending" | "running" | "completed" | "failed" | "killed" | "skipped";
  needs: string[];
  run: string | null;
  prompt: string | null;
  machine: string | null;
  startTime: number | null;
  endTime: number | null;
  exitCode: number | null;
  outputPath: string | null;
}
