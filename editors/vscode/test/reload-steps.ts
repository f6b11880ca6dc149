import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { endless } from "./commands";
import { alive, type Stage, until } from "./stage";
import type { EditorWindow } from "./window";

export function reloadSteps(window: EditorWindow, stage: Stage) {
  const { page, view } = window;
  const mode = view.getByLabel("Permission mode");
  const folder = stage.path("editor/User/globalStorage/codewave.codewave");
  /** A window that is opened anew shows the explorer. */
  const leave = async () => {
    const address = page.url();
    await page.goto("about:blank");
    return address;
  };
  const withoutHost = async () => {
    const address = await leave();
    await until("the idle host is gone", () => !stage.hosts().length);
    await page.goto(address, { waitUntil: "commit" });
    await page.locator(".activitybar").getByRole("tab", { name: "CodeWave" }).click();
    await window.sees(".note.completed", "Build");
    await mode.waitFor();
  };

  return {
    async "a reload keeps the conversation, its tasks, the reply, the queue and the draft"() {
      await window.turn(() =>
        window.call("Bash", {
          command: endless("survivor"),
          description: "Survivor",
          run_in_background: true,
        }),
      );
      await window.say("Ponder");
      await window.sees(".reply", "Pondering");
      await window.say("Afterwards");
      await window.sees(".waiting", "Afterwards");
      await window.prompt.pressSequentially("Half a thought");
      const draft = readdirSync(folder).find((name) => name.endsWith("-draft.json"));
      await until("the last key arrives", () =>
        readFileSync(`${folder}/${draft}`).includes("Half a thought"),
      );
      await window.reload();
      await window.promptHolds("Half a thought");
      await window.sees(".reply", /^Pondering\s*$/);
      await window.sees(".waiting", "Afterwards");
      await page.locator(".statusbar-item", { hasText: "1 task running" }).waitFor();
      assert.equal(await mode.inputValue(), "bypass");
      assert.ok(alive(Number(stage.read("project/survivor.pid"))));
      await window.photograph("reloaded");
      stage.releaseReply();
      await window.sees(".reply", "Pondering done.");
      await window.sees(".user:text('Afterwards') + .reply", "Noted.");
      await window.say("/tasks");
      await window.button("Stop task").click();
      await window.row("Survivor").filter({ hasText: "killed" }).waitFor();
      await window.button("Close").click();
      assert.deepEqual(
        readdirSync(folder)
          .filter((name) => name.endsWith(".json"))
          .map((name) => statSync(`${folder}/${name}`).mode & 0o777),
        [0o600, 0o600],
      );
    },

    async "an approval still waits after a reload, and is announced if the chat is hidden"() {
      await mode.selectOption("default");
      await window.call("Bash", { command: "echo ran > reloaded" });
      await window.sees(".question pre", "reloaded");
      await page.goto(await leave(), { waitUntil: "commit" });
      await page.getByRole("button", { name: "Open chat", exact: true }).click();
      await window.sees(".question pre", "reloaded");
      await window.button("Allow once").click();
      await until("it runs", () => stage.read("project/reloaded") === "ran\n");
      await window.idle();
    },

    async "plan mode outlasts the host, and the loss of bypass mode is said"() {
      await window.say("/mode plan");
      await window.sees(".entries > :last-child", "The mode is plan.");
      await withoutHost();
      assert.equal(await mode.inputValue(), "plan");
      await window.say("/mode bypass");
      await window.sees(".entries > :last-child", "The mode is bypass.");
      await withoutHost();
      await window.sees(".note.warning", "no longer Bypass");
    },
  };
}
