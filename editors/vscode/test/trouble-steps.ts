import assert from "node:assert/strict";
import { endless, waitFor } from "./commands";
import { alive, type Stage, until } from "./stage";
import type { EditorWindow } from "./window";

export function startSteps(window: EditorWindow, stage: Stage) {
  const { page, view } = window;

  return {
    async "nothing starts in an untrusted workspace"() {
      await page.locator(".activitybar").getByRole("tab", { name: "CodeWave" }).click();
      await window.sees(".problem", "This workspace is not trusted");
      await window.photograph("untrusted");
      assert.deepEqual(stage.starts(), []);
    },

    async "a missing executable is explained, and the workspace cannot name another"() {
      await window.button("Manage workspace trust").click();
      await page
        .locator(".workspace-trust-editor")
        .getByRole("button", { name: /^Trust\b/ })
        .first()
        .click();
      await window.sees(".problem", /missing.*codewave\.path.*pipx install/);
      assert.deepEqual(stage.starts(), []);
      await page.locator(".monaco-modal-editor-block .codicon-close:visible").first().click();
      await page.locator(".monaco-modal-editor-block").waitFor({ state: "hidden" });
    },

    async "the button opens the setting's field"() {
      await window.button("Open the setting").click();
      const field = page.locator(".settings-editor").getByRole("textbox", { name: "codewave.path" });
      await until("the field shows", async () => (await field.last().inputValue()) === stage.path("missing"));
      await page.screenshot({ path: "screenshots/setting.png" });
      await page.locator(".monaco-modal-editor-block .codicon-close:visible").first().click();
      await page.locator(".monaco-modal-editor-block").waitFor({ state: "hidden" });
    },

    async "a relative path, and a flag that CodeWave refuses, are explained"() {
      stage.configure({ "codewave.path": "../codewave" });
      await window.sees(".problem", "Give an absolute path");
      stage.configure({ "codewave.path": stage.path("codewave"), "codewave.arguments": ["--no-such-flag"] });
      await window.sees(".problem", /exited with code 2.*--no-such-flag/s);
    },

    async "a relative entry of PATH does not find a program in the workspace"() {
      stage.write("project/project-bin/planted", "#!/bin/sh\nexit 9\n", 0o755);
      stage.configure({ "codewave.path": "planted" });
      await window.sees(".problem", "There is no executable planted");
    },

    async "a program that hangs gives way to a new setting, and a waiting prompt comes back"() {
      const script = `#!/bin/sh\necho $$ > '${stage.path("silent.pid")}'\ncd '${stage.project}'\n${waitFor("never")}\n`;
      stage.write("silent", script, 0o755);
      stage.configure({ "codewave.path": stage.path("silent") });
      await until("it runs", () => stage.read("silent.pid").endsWith("\n"));
      await window.sees(".activity", "Starting");
      await window.say("Typed early");
      stage.configure({ "codewave.path": stage.path("missing") });
      await window.sees(".problem", "was not found");
      await window.promptHolds("Typed early");
      assert.ok(!alive(Number(stage.read("silent.pid"))));
      await window.photograph("missing");
    },

    async "it starts once the setting is right"() {
      stage.configure({ "codewave.path": stage.path("codewave") });
      await view.getByLabel("Permission mode").waitFor();
    },
  };
}

export function endSteps(window: EditorWindow, stage: Stage) {
  const { page, view } = window;
  const agent = () => stage.starts().at(-1) ?? assert.fail("CodeWave never started.");
  const startTask = async (name: string, keep: boolean) => {
    await window.turn(() =>
      window.call("Bash", { command: endless(name), description: name, run_in_background: true, keep }),
    );
    await until(`${name} runs`, () => stage.read(`project/${name}.pid`).endsWith("\n"));
    return Number(stage.read(`project/${name}.pid`));
  };

  return {
    async "when the process dies, a restart loads the session"() {
      const loads = stage.timesSent("session/load");
      process.kill(agent(), "SIGKILL");
      await window.sees(".problem", /CodeWave stopped.*SIGKILL/);
      await window.say("Not lost");
      await window.photograph("stopped");
      await window.button("Restart and load the session").dblclick();
      await view.getByLabel("Permission mode").waitFor();
      assert.equal(stage.timesSent("session/load"), loads + 1);
      assert.equal(await window.prompt.inputValue(), "Not lost");
      await window.say("/tasks");
      await window.row("Dev server").filter({ hasText: "killed" }).waitFor();
      await window.button("Close").click();
      await window.sees(".note.completed", "Build");
      assert.equal(await view.locator(".user", { hasText: "Explain why" }).count(), 1);
    },

    async "when the host dies, the chat says so and loads the session again"() {
      const [host] = stage.hosts();
      process.kill(host ?? assert.fail("There is no host."), "SIGKILL");
      await window.sees(".problem", "The conversation has ended");
      await window.button("Load it again").click();
      await view.getByLabel("Permission mode").selectOption("bypass");
    },

    async "a conversation that is left goes on or stops, as the person chooses"() {
      const pid = await startTask("left", false);
      const leave = async (name: string) => {
        await window.command("CodeWave: New Conversation");
        await page.getByRole("button", { name }).click();
        await view.locator(".welcome").waitFor();
        await window.idle();
      };
      const resume = async (hasText: RegExp) => {
        await window.command("CodeWave: Resume a Conversation");
        await page.locator(".quick-input-list .monaco-list-row", { hasText }).click();
        await window.sees(".note.completed", "Build");
        await window.idle();
      };
      await leave("Leave it running");
      await resume(/Explain why.*live/);
      assert.ok(alive(pid));
      await leave("Stop it");
      assert.ok(!alive(pid));
      await resume(/Explain why/);
    },

    async "closing the window leaves the work running, and the host exits when that ends"() {
      await view.getByLabel("Permission mode").selectOption("bypass");
      const [plain, kept] = [await startTask("plain", false), await startTask("kept", true)];
      await page.close({ runBeforeUnload: true });
      await until("the extension's process is gone", () => !stage.starts().some(alive));
      assert.ok(alive(plain) && stage.hosts().length === 1);
      process.kill(plain, "SIGTERM");
      await until("the host is gone", () => !stage.hosts().length);
      assert.ok(alive(kept));
    },
  };
}
