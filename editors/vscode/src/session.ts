// One session of `codewave acp` for the workspace: its process, its requests and its state.

import * as acp from "@agentclientprotocol/sdk";
import { version } from "../package.json";
import { AgentProcess } from "./agent-process";
import { Approvals } from "./approvals";
import type { BackgroundTask } from "./background-task";
import type { Memory } from "./memory";
import { type Problem, STARTING, type State, type TaskOutput } from "./messages";
import { ENDED, folders, problemOf } from "./problems";
import { factsOf, type Transcript } from "./transcript";
import { isRunning } from "./words";

const ANSWER_MS = 60_000;
const ABILITIES = { elicitation: { form: {} }, _meta: { codewave: { queue: true } } };

type TaskList = { tasks: BackgroundTask[] };
type Link = { process: AgentProcess; connection: acp.ClientConnection; cwd: string };

export class Session {
  state = STARTING;
  readonly approvals = new Approvals((questions) => this.set({ questions }));
  sessionId?: string;
  private link?: Link;
  private opening?: Promise<void>;
  private turnRuns = false;
  private openPrompts = 0;
  private lastMode?: string;

  constructor(
    private readonly transcript: Transcript,
    private readonly changed: (state: State, before: State) => void,
    private readonly giveBack: (text: string) => void,
    private readonly memory: Memory,
  ) {}

  /** Starts on first use, with the conversation that this workspace last showed. */
  started(): Promise<void> {
    this.opening ??= this.memory.read("conversation").then((last) => {
      this.lastMode = last?.mode;
      return this.replace(last?.sessionId);
    });
    return this.opening;
  }

  /** Replaces the process, and loads the given session if it was saved. */
  open(sessionId?: string): Promise<void> {
    this.opening = Promise.resolve(this.opening).then(() => {
      this.lastMode = undefined;
      return this.replace(sessionId);
    });
    return this.opening;
  }

  /** Does nothing unless CodeWave has stopped, or a start that is under way fails. */
  async restart(): Promise<void> {
    this.opening = this.opening?.then(async () => {
      if (this.state.phase === "stopped") await this.replace(this.sessionId);
    });
    await this.opening;
  }

  /** A start that is under way has the old settings, and may hang because of them. */
  reconfigure(): Promise<void> {
    if (this.state.phase === "starting" && this.link) abandon(this.link);
    return this.restart();
  }

  /** Unless it `detaches`, this stops the work, if no other screen shows it. */
  async leave(detaches: boolean): Promise<void> {
    await this.opening;
    if (this.state.phase === "ready")
      await this.send("session/close", { _meta: { codewave: { detach: detaches } } });
  }

  async close(): Promise<void> {
    const link = this.link;
    this.link = undefined;
    await link?.process.stop();
    link?.connection.close();
  }

  /** False if there was no process to take it. */
  async prompt(text: string, inView?: object): Promise<boolean> {
    await this.started();
    if (!this.connected) return false;
    this.openPrompts++;
    this.set({ busy: true });
    try {
      const prompt = [{ type: "text", text }];
      const { stopReason } = await this.send<acp.PromptResponse>("session/prompt", {
        prompt,
        _meta: { codewave: { inView } },
      });
      // One stop ends the waiting prompts too.
      if (stopReason === "cancelled" && this.openPrompts === 1 && this.connected)
        this.transcript.add("note", "Stopped.", "info");
      if (stopReason === "max_tokens")
        this.transcript.add("note", "The reply reached the model's length limit.", "warning");
      return true;
    } finally {
      this.openPrompts--;
      this.set({ busy: this.busy });
    }
  }

  async cancel(): Promise<void> {
    await this.opening; // So that it follows the prompts that were typed before it.
    if (!this.state.busy) return;
    const hadPrompts = this.openPrompts > 0;
    await this.link?.connection.agent.notify("session/cancel", { sessionId: this.sessionId });
    this.approvals.dismiss();
    // Else the answer to the prompt says it.
    if (!hadPrompts) this.transcript.add("note", "Stopped.", "info");
  }

  async setMode(modeId: string): Promise<void> {
    await this.request("session/set_mode", { modeId });
    this.set({ mode: modeId });
  }

  async background(): Promise<void> {
    if (this.state.releasable) await this.request("_codewave/backgroundCurrentTask");
  }

  async measuredTasks(): Promise<BackgroundTask[]> {
    return (await this.request<TaskList>("_codewave/listBackgroundTasks")).tasks;
  }

  taskOutput(taskId: string): Promise<TaskOutput> {
    return this.request("_codewave/getBackgroundTaskOutput", { taskId });
  }

  /** Says why, if the stop is still pending. */
  async stopTask(taskId: string): Promise<string | undefined> {
    return (await this.request<{ pending?: string }>("_codewave/stopBackgroundTask", { taskId })).pending;
  }

  async mayShow(path: string): Promise<boolean> {
    return (await this.request<{ allowed: boolean }>("_codewave/mayShowFile", { path })).allowed;
  }

  async saved(): Promise<acp.SessionInfo[]> {
    const link = this.link;
    return link ? (await link.connection.agent.request("session/list", { cwd: link.cwd })).sessions : [];
  }

  get connected(): boolean {
    return this.link?.connection.signal.aborted === false;
  }

  /** A prompt can be stopped before its turn begins, as while MCP servers start. */
  private get busy(): boolean {
    return this.connected && (this.turnRuns || this.openPrompts > 0);
  }

  private async request<Result>(method: string, params?: object): Promise<Result> {
    await this.started();
    return this.send(method, params);
  }

  private send<Result>(method: string, params?: object): Promise<Result> {
    if (!this.link) throw new Error("CodeWave is not running.");
    return this.link.connection.agent.request<Result>(method, { sessionId: this.sessionId, ...params });
  }

  private async replace(sessionId?: string): Promise<void> {
    this.set({ phase: "starting", problem: undefined });
    await this.close();
    this.approvals.dismiss();
    this.turnRuns = false;
    this.set({ ...STARTING, mode: undefined });
    this.sessionId = sessionId;
    try {
      const [cwd, ...additionalDirectories] = folders();
      const link = this.connect(await AgentProcess.start(), cwd);
      await this.enter(link, { cwd, additionalDirectories, mcpServers: [] });
    } catch (error) {
      // A broken connection says less than the end of its process does.
      const broken = this.connected ? undefined : this.link;
      await this.close();
      this.fail(broken ? await broken.process.ended : problemOf(error, sessionId));
    }
  }

  private connect(process: AgentProcess, cwd: string): Link {
    const connection = acp
      .client({ name: "codewave-vscode" })
      .onNotification("session/update", ({ params }) => this.hear(params.update))
      .onNotification(
        "_codewave/backgroundTasksChange",
        (params) => params as TaskList,
        ({ params }) => {
          if (this.link === link) this.set({ tasks: params.tasks });
        },
      )
      .onRequest("session/request_permission", ({ params, signal }) => this.approvals.ask(params, signal))
      .onRequest("elicitation/create", ({ params, signal }) => this.approvals.inquire(params, signal))
      .connect(process.stream);
    const link = { process, connection, cwd };
    void connection.closed.then(() => process.stop());
    void process.ended.then((problem) => {
      connection.close();
      if (this.link !== link || this.state.phase !== "ready") return;
      this.link = undefined;
      this.fail(problem);
    });
    this.link = link;
    return link;
  }

  private async enter(link: Link, place: acp.NewSessionRequest): Promise<void> {
    const { agent } = link.connection;
    const clientInfo = { name: "codewave-vscode", version };
    const deadline = setTimeout(abandon, ANSWER_MS, link);
    await agent
      .request("initialize", {
        protocolVersion: acp.PROTOCOL_VERSION,
        clientInfo,
        clientCapabilities: ABILITIES,
      })
      .finally(() => clearTimeout(deadline));
    // A session is saved only from its first prompt on.
    const earlier =
      this.sessionId && (await this.saved()).find((saved) => saved.sessionId === this.sessionId);
    this.transcript.clear();
    const { sessionId, modes } = earlier
      ? { ...earlier, ...(await agent.request("session/load", { ...place, sessionId: earlier.sessionId })) }
      : await agent.request("session/new", place);
    this.sessionId = sessionId;
    const [offered, before] = [modes?.availableModes ?? [], this.lastMode];
    let mode = modes?.currentModeId;
    if (!earlier && before && before !== "bypass" && before !== mode) {
      mode = await this.send("session/set_mode", { modeId: before }).then(
        () => before,
        () => mode,
      );
    }
    if (before && before !== mode) {
      const name = (id?: string) => offered.find((each) => each.id === id)?.name;
      this.transcript.add("note", `The mode is now ${name(mode)}, no longer ${name(before)}.`, "warning");
    }
    this.set({ phase: "ready", modes: offered, mode });
  }

  private hear(update: acp.SessionUpdate): void {
    if (factsOf(update).ended) {
      void this.close();
      this.fail(ENDED);
      return;
    }
    this.transcript.apply(update);
    switch (update.sessionUpdate) {
      case "session_info_update": {
        const { busy = this.turnRuns, releasable = this.state.releasable } = factsOf(update);
        const { waiting = this.state.waiting, returned } = factsOf(update);
        this.turnRuns = busy;
        this.set({ busy: this.busy, releasable, waiting });
        if (returned) this.giveBack(returned.join("\n"));
        break;
      }
      case "available_commands_update":
        this.set({ commands: update.availableCommands });
        break;
      case "current_mode_update":
        this.set({ mode: update.currentModeId });
        break;
      case "tool_call_update":
        if (update.status === "completed" || update.status === "failed")
          this.approvals.dismiss(update.toolCallId);
    }
  }

  private fail(problem: Problem): void {
    this.approvals.dismiss();
    this.transcript.interruptCalls();
    this.set({ ...STARTING, phase: "stopped", problem });
  }

  private set(change: Partial<State>): void {
    const before = this.state;
    this.state = { ...before, ...change };
    const { phase, mode } = this.state;
    const isNews = before.phase !== phase || before.mode !== mode || hasWork(before) !== hasWork(this.state);
    // A closing window's prompts end, but their turns do not.
    if (isNews && phase === "ready" && this.connected) {
      this.lastMode = mode;
      this.memory.write("conversation", { sessionId: this.sessionId, mode, hasWork: hasWork(this.state) });
    }
    this.changed(this.state, before);
  }
}

function hasWork({ busy, tasks }: State): boolean {
  return busy || tasks.some(isRunning);
}

function abandon({ process, connection }: Link): void {
  process.abandon();
  connection.close();
}
