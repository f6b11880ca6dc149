import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { endless, waitFor } from "./commands";
import { alive, type Stage, until } from "./stage";
import type { EditorWindow } from "./window";

// Four times the pause between two requests for a running task's output.
const QUIET_MS = 2000;

export function taskSteps(window: EditorWindow, stage: Stage) {
  const { page, view, dialog } = window;
  const inBackground = (description: string, command: string) =>
    window.turn(() => window.call("Bash", { command, description, run_in_background: true }));
  const rowSays = (title: string, text: string) => window.row(title).filter({ hasText: text }).waitFor();
  const counted = (text: string) => page.locator(".statusbar-item", { hasText: text }).waitFor();
  const notified = async (severity: string, text: string | RegExp) => {
    // A toast hides itself after a while, but the list keeps it.
    await window.command("Notifications: Show Notifications");
    const item = page.locator(".notifications-center .notification-list-item", { hasText: text });
    await item.locator(`.codicon-${severity}`).waitFor();
    assert.equal(await item.locator(".notification-list-item-message a").count(), 0);
    await page.locator(".notifications-center .codicon-notifications-hide").click();
  };
  const staysQuiet = async () => {
    const before = stage.read("sent");
    await sleep(QUIET_MS);
    assert.equal(stage.read("sent"), before);
  };

  return {
    async "/tasks says when there are none"() {
      await window.say("/tasks");
      await dialog.getByText("No background tasks").waitFor();
      await page.keyboard.press("Escape");
      await dialog.waitFor({ state: "hidden" });
    },

    async "a running command goes to the background, by button or by key"() {
      await window.call("Bash", {
        command: `seq 40; echo serving; ${endless("server")}`,
        description: "Dev server",
      });
      await window.sees(".call pre", "serving");
      const hiddenBelow = await view
        .locator(".call pre code", { hasText: "serving" })
        .evaluate(
          (code) =>
            code.getBoundingClientRect().bottom - (code.parentElement?.getBoundingClientRect().bottom ?? 0),
        );
      assert.ok(hiddenBelow <= 0, "The newest output is out of sight.");
      await window.button("Send to background").waitFor();
      await window.photograph("running");
      await window.button("Send to background").click();
      await counted("1 task running");
      await window.idle();
      const command = `echo compiling; echo 'old <i>flag</i>' >&2; ${waitFor("link")}; echo linking; ${waitFor("finish")}; echo built`;
      await window.call("Bash", { command, description: "Build" });
      await window.button("Send to background").waitFor();
      await page.keyboard.press("Control+b");
      await counted("2 tasks running");
      await window.idle();
    },

    async "the list follows the change notification, and never polls"() {
      await inBackground("Tests [all](command:x)", `${waitFor("fail")}; echo '2 failed' >&2; exit 3`);
      const asked = stage.timesSent("_codewave/listBackgroundTasks");
      await window.command("CodeWave: Background Tasks");
      await rowSays("Tests", "running");
      await until("the list is asked for", () => stage.timesSent("_codewave/listBackgroundTasks") > asked);
      await staysQuiet();
      const sent = stage.read("sent");
      stage.write("project/fail");
      await rowSays("Tests", "failed");
      assert.equal(stage.read("sent"), sent);
      const cells = await window.row("Dev server").locator("> *").allTextContents();
      assert.match(cells.join("|"), /^\w+\|shell\|● running\|Dev server\|[\d.m ]+s$/);
      await notified("error", /failed with exit code 3.*Tests \[all\]/);
    },

    async "a task's detail has its exit code, and its log opens in the editor"() {
      await window.row("Tests").click();
      await window.sees(".stderr", "2 failed");
      await window.sees("dt:text('Exit code') + dd", /^3$/);
      await dialog.locator("dt:text('Log') + dd button").click();
      await page.locator(".editor-instance .view-line", { hasText: /2\sfailed/ }).waitFor();
      await window.button("Back").click();
    },

    async "a running task's detail refreshes until the task ends"() {
      for (const key of ["ArrowDown", "Enter"]) await dialog.getByRole("listbox").press(key);
      await window.sees(".stdout", "compiling");
      await window.sees(".stderr", "old <i>flag</i>");
      stage.write("project/link");
      await window.sees(".stdout", "linking");
      await window.photograph("detail");
      stage.write("project/finish");
      await window.sees("dt:text('Exit code') + dd", /^0$/);
      // The last request may still be on its way.
      await until("the requests stop", () =>
        staysQuiet().then(
          () => true,
          () => false,
        ),
      );
      assert.equal(await dialog.locator(".stdout pre").textContent(), "compiling\nlinking\nbuilt");
      await page.keyboard.press("Escape");
      await rowSays("Build", "completed");
      await window.command("CodeWave: Background Tasks");
      await window.sees("[aria-selected=true]", "Dev server");
      await notified("info", /completed.*Build/);
    },

    async "the stop button kills a task"() {
      await window.row("Dev server").click();
      const pid = Number(stage.read("project/server.pid"));
      assert.ok(alive(pid));
      await window.sees(".stdout", "serving");
      await window.button("Stop task").click();
      await window.sees("dd", "stopped by you");
      await window.button("Back").click();
      await rowSays("Dev server", "killed");
      await until("the command is gone", () => !alive(pid));
      await page.locator(".statusbar-item", { hasText: /tasks? running/ }).waitFor({ state: "hidden" });
      await notified("warning", /killed.*Dev server/);
      await window.button("Close").click();
    },

    async "the chat shows each end in green, red or yellow"() {
      const hues: Record<string, (r: number, g: number, b: number) => boolean> = {
        Build: (r, g, b) => g > r && g > b,
        Tests: (r, g, b) => r > 2 * g && r > 2 * b,
        "Dev server": (r, g, b) => g > 2 * b && r >= g && r < 2 * g,
      };
      for (const [title, fits] of Object.entries(hues)) {
        const colour = await view
          .locator(".note", { hasText: title })
          .evaluate((note) => getComputedStyle(note).borderLeftColor);
        const [r = 0, g = 0, b = 0] = colour.match(/\d+/g)?.map(Number) ?? [];
        assert.ok(fits(r, g, b), `${title} is ${colour}`);
      }
      await window.idle();
      await window.photograph("ends");
    },

    async "a task that ends at once is announced"() {
      await inBackground("Instant", "true");
      await notified("info", /completed.*Instant/);
      await window.sees(".note:has-text('Instant') ~ .reply", "Noted.");
      await window.idle();
    },

    async "a subagent's detail follows its log, and then holds its answer"() {
      const prompt = `Commands ${JSON.stringify([`${waitFor("found")}; echo $((6 * 7)) callers`, waitFor("done")])}`;
      await window.turn(() =>
        window.call("Agent", { description: "Find the callers", prompt, run_in_background: true }),
      );
      await counted("1 task running");
      await window.say("/tasks");
      await rowSays("Find the callers", "subagent");
      await window.photograph("list");
      await page.keyboard.press("Enter");
      await window.sees(".stdout", "callers");
      stage.write("project/found");
      await window.sees(".stdout", "42 callers");
      stage.write("project/done");
      await window.sees("dd", "completed");
      await window.sees(".stdout pre", /^Noted\.$/);
      for (const key of ["Escape", "Escape"]) await page.keyboard.press(key);
      await window.sees(".note:has-text('Find the callers') ~ .reply", "Noted.");
      await window.idle();
    },
  };
}
