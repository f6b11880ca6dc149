// One sitting in a real editor. Each step builds on those before it, so the first failure ends it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { askingSteps } from "./asking-steps";
import { chatSteps } from "./chat-steps";
import { detailSteps } from "./detail-steps";
import { reloadSteps } from "./reload-steps";
import { Stage } from "./stage";
import { taskSteps } from "./task-steps";
import { endSteps, startSteps } from "./trouble-steps";
import { EditorWindow } from "./window";

test("the extension in a real editor", async (context) => {
  const stage = new Stage();
  context.after(() => stage.stop());
  // The editor has a process group of its own, which a Ctrl-C does not reach.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(signal, () => stage.stop().finally(() => process.exit(1)));
  }
  stage.write("project/.vscode/settings.json", JSON.stringify({ "codewave.path": stage.path("codewave") }));
  stage.configure({ "codewave.path": stage.path("missing") });
  await stage.start();
  const window = await EditorWindow.open(stage);

  for (const steps of [startSteps, chatSteps, askingSteps, taskSteps, detailSteps, reloadSteps, endSteps]) {
    for (const [name, step] of Object.entries(steps(window, stage))) {
      let passed = false;
      await context.test(name, async () => {
        await step();
        passed = true;
      });
      if (!passed) {
        await window.page.screenshot({ path: "screenshots/failure.png" });
        // CI keeps only what is printed.
        console.log(await window.view.locator("body").innerText({ timeout: 5000 }).catch(String));
      }
      assert.ok(passed, "screenshots/failure.png shows the window.");
    }
  }
});
