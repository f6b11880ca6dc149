import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { endless, waitFor } from "./commands";
import { alive, type Stage, until } from "./stage";
import type { EditorWindow } from "./window";

export function detailSteps(window: EditorWindow, stage: Stage) {
  const { page, view, dialog } = window;
  const start = (tool: string, description: string, parameters: object) =>
    window.turn(() => window.call(tool, { description, run_in_background: true, ...parameters }));
  const show = async (title: string) => {
    await window.say("/tasks");
    await window.row(title).click();
  };
  const leaveAfterEnd = async (title: string) => {
    for (const key of ["Escape", "Escape"]) await page.keyboard.press(key);
    await window.sees(`.note:has-text('${title}') ~ .reply`, "Noted.");
    await window.idle();
  };

  return {
    async "a sentence typed at the dialog stops nothing, and Delete does"() {
      await start("Bash", "Watcher", { command: endless("watcher") });
      await window.say("/tasks");
      await window.sees("[aria-selected=true]", "Watcher");
      await page.keyboard.type("so is this safe?");
      await window.promptHolds("so is this safe?");
      await window.turn(() => page.keyboard.press("Enter"));
      const pid = Number(stage.read("project/watcher.pid"));
      assert.ok(alive(pid));
      await window.say("/tasks");
      await page.keyboard.press("Delete");
      await window.row("Watcher").filter({ hasText: "killed" }).waitFor();
      await page.keyboard.press("Escape");
    },

    async "a subagent's detail shows what its command prints, as it runs"() {
      const command = `echo $((6 * 8)) seen; ${waitFor("more")}; echo $((7 * 8)) seen; ${waitFor("enough")}`;
      await start("Agent", "Count them", { prompt: `Commands ${JSON.stringify([command])}` });
      await show("Count them");
      await window.sees(".stdout", "48 seen");
      stage.write("project/more");
      await window.sees(".stdout", "56 seen");
      stage.write("project/enough");
      await window.sees("dd", "completed");
      await leaveAfterEnd("Count them");
    },

    async "growing output stands still while it is scrolled up, and says what is left out"() {
      await start("Bash", "Flood", {
        command: `seq 300; ${waitFor("flood")}; seq 301 400; ${waitFor("dry")}`,
      });
      await show("Flood");
      await window.sees(".stdout", /Earlier lines are left out.*300$/s);
      const scroller = dialog.locator(".stdout .scroller");
      const seen = () => scroller.evaluate((node) => [node.scrollTop, node.textContent]);
      await scroller.evaluate(
        (node) => new Promise((onscroll) => Object.assign(node, { onscroll, scrollTop: 100 })),
      );
      const before = await seen();
      stage.write("project/flood");
      await dialog.locator(".stdout .pause").waitFor();
      assert.deepEqual(await seen(), before);
      await window.photograph("paused");
      await scroller.press("End");
      await window.sees(".stdout", /400$/);
      stage.write("project/dry");
      await window.sees("dd", "completed");
      await leaveAfterEnd("Flood");
    },

    async "a task on another machine shows its state there, and a stop that is pending"() {
      await start("Bash", "Training", {
        command: `cd '${stage.project}'; ${endless("far")}`,
        machine: "far",
      });
      await until("it runs", () => stage.read("project/far.pid"));
      await window.say("/tasks");
      await window
        .row("Training")
        .filter({ hasText: /running.*@far/ })
        .waitFor();
      stage.write("cut");
      await window
        .row("Training")
        .filter({ hasText: /! unreachable.*Network is unreachable/ })
        .waitFor();
      await window.button("Stop task").click();
      await window.sees(".failure.warning", "The stop is pending");
      await window.photograph("machine");
    },

    async "the narrowest side bar clips nothing that matters"() {
      await window.resizeSideBar(170);
      await window.photograph("narrow-list");
      assert.deepEqual(
        await window.clipped("[role=option] :is(.id, .time, .status, .type, .tag), dialog button"),
        [],
      );
      await window.row("Training").click();
      await window.sees("dt:text('Machine') + dd", /^far.*pending/);
      await window.photograph("narrow-detail");
      assert.deepEqual(await window.clipped("dialog :is(dd, button, h2 .muted)"), []);
      rmSync(stage.path("cut"));
      await window.sees("dd", "killed");
      for (const key of ["Escape", "Escape"]) await page.keyboard.press(key);
      await view.getByLabel("Permission mode").selectOption("default");
      await window.call("Bash", { command: "touch narrow" });
      await window.sees(".question", "narrow");
      await window.photograph("narrow-approval");
      assert.deepEqual(await window.clipped(".card :is(button, textarea), footer :is(button, select)"), []);
      await window.turn(() => window.button("Deny").click());
      await window.resizeSideBar(300);
      await view.getByLabel("Permission mode").selectOption("bypass");
    },
  };
}
