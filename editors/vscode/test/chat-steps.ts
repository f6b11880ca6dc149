import assert from "node:assert/strict";
import { type Stage, until } from "./stage";
import type { EditorWindow } from "./window";

export function chatSteps(window: EditorWindow, stage: Stage) {
  const { page, view } = window;
  const notes = Array.from({ length: 12 }, (_, index) => `line ${index + 1}\r\n`).join("");
  const diff = page.locator(".monaco-diff-editor");

  return {
    async "a reply streams as Markdown"() {
      await window.say("Explain why the parser is slow");
      await window.sees(".reply strong", "slow");
      assert.equal(await view.locator(".reply pre").count(), 0);
      stage.releaseReply();
      await window.sees(".reply pre", "tokens = list(scan(text))");
      await window.sees(".thought", "The profile points at scan.");
      await window.idle();
    },

    async "the first approval offers auto mode"() {
      await window.turn(async () => {
        await window.call("Bash", { command: "echo ran > offered" });
        await window.sees(".question", /without asking.*auto mode/);
        await window.photograph("offer");
        await window.button("Use auto mode").click();
      });
      assert.equal(stage.read("project/offered"), "ran\n");
      assert.equal(await view.getByLabel("Permission mode").inputValue(), "auto");
      await view.getByLabel("Permission mode").selectOption("default");
    },

    async "an edit opens in the diff view, and is approved by keyboard"() {
      stage.write("project/notes.txt", notes);
      await window.turn(() => window.call("Read", { file_path: "notes.txt" }));
      await window.turn(async () => {
        await window.call("Edit", { file_path: "notes.txt", old_string: "line 9", new_string: "ninth" });
        await diff.locator(".modified .view-line", { hasText: "ninth" }).waitFor();
        await diff.locator(".modified .view-line", { hasText: /^line\s2$/ }).waitFor();
        await window.photograph("approval");
        assert.equal(stage.read("project/notes.txt"), notes);
        const answers = await view.locator(".question :is(button, input, textarea)").allInnerTexts();
        for (const _ of answers.slice(answers.indexOf("Allow once"))) await page.keyboard.press("Shift+Tab");
        assert.equal(await view.locator(":focus").innerText(), "Allow once");
        await page.keyboard.press("Enter");
      });
      assert.equal(stage.read("project/notes.txt"), notes.replace("line 9", "ninth"));
      await diff.waitFor({ state: "hidden" });
      await window.button("Show the diff").click();
      await diff
        .locator(".view-line", { hasText: /^line\s9$/ })
        .first()
        .waitFor();
      await diff.locator(".modified .view-line", { hasText: /^line\s2$/ }).waitFor();
    },

    async "a command that is denied, or stopped at its question, does not run"() {
      await window.call("Bash", { command: "echo ran > denied" });
      await window.sees(".question pre", "echo ran > denied");
      await window.button("Deny").click();
      await window.sees(".call summary", /denied.*denied/);
      await window.idle();
      await window.call("Bash", { command: "echo ran > dismissed" });
      await window.sees(".question pre", "dismissed");
      await page.keyboard.press("Escape");
      await view.locator(".question").waitFor({ state: "detached" });
      await window.idle();
      assert.equal(stage.read("project/denied") + stage.read("project/dismissed"), "");
    },

    async "the stop button ends a reply"() {
      await window.say("Stall");
      await window.sees(".reply", "Let me think");
      await window.button("Stop").click();
      await window.sees(".reply:has-text('Let me think') + .note", "Stopped.");
      await window.idle();
    },

    async "queued prompts show as waiting, and a stop returns them to the box"() {
      await window.say("Stall once more");
      await window.sees(".user:text('Stall once more') ~ .reply", "Let me think");
      for (const text of ["Second", "Third"]) await window.say(text);
      await window.sees(".waiting + .waiting", "Third");
      await window.photograph("waiting");
      await window.button("Stop").click();
      await window.promptHolds("Second\nThird");
      await window.idle();
      assert.equal(await view.locator(".waiting, .user:text('Second')").count(), 0);
    },

    async "Esc straight after Enter stops the prompts, and Up brings them back"() {
      await window.prompt.evaluate((box: HTMLTextAreaElement) => {
        const press = (key: string) =>
          box.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
        for (box.value of ["Stall again", "Waiting"]) press("Enter");
        press("Escape");
      });
      await until("it is back", async () => (await window.prompt.inputValue()).endsWith("Waiting"));
      await window.idle();
      const began = await view.locator(".user:text('Stall again')").count();
      await window.promptHolds(began ? "Waiting" : "Stall again\nWaiting");
      await window.prompt.fill("");
      for (const [key, text] of [
        ["ArrowUp", "Waiting"],
        ["ArrowUp", "Stall again"],
        ["ArrowDown", "Waiting"],
        ["ArrowDown", ""],
      ] as const) {
        await window.prompt.press(key);
        await window.promptHolds(text);
      }
      await window.prompt.fill("A draft");
      await window.prompt.press("ArrowUp");
      await window.promptHolds("A draft");
    },

    async "a double click does not answer the next question too"() {
      await window.say('Commands ["echo ran > first", "echo ran > second"]');
      await window.sees(".question pre", "first");
      await window.button("Allow once").click();
      await window.sees(".question pre", "second");
      await window.button("Allow once").hover();
      await page.mouse.down({ clickCount: 2 });
      await page.mouse.up({ clickCount: 2 });
      await window.button("Deny").click();
      await window.sees(".call summary", /second.*denied/);
      await window.idle();
      assert.deepEqual([stage.read("project/first"), stage.read("project/second")], ["ran\n", ""]);
    },

    async "the dialog points to a question that it covers"() {
      await window.call("Write", { file_path: "new.txt", content: "brand new\n" });
      await diff.locator(".modified .view-line", { hasText: /brand\snew/ }).waitFor();
      await window.say("/tasks");
      await window.button("An approval is waiting in the chat").click();
      await window.button("Deny").click();
      await page.locator(".tab", { hasText: "new.txt" }).waitFor({ state: "detached" });
      await window.idle();
    },

    async "a question in a hidden chat is announced, and its diff opens with the chat"() {
      const write = { file_path: "later.txt", content: "written later\n" };
      await window.say("Hold");
      await window.sees(".reply", "Holding");
      await window.call("Write", write);
      await page.locator(".activitybar").getByRole("tab", { name: "Explorer" }).click();
      await page.locator("iframe.webview").waitFor({ state: "hidden" });
      await window.command("Notifications: Show Notifications");
      stage.releaseReply();
      await page.locator(".notifications-center").getByRole("button", { name: "Open chat" }).click();
      await diff.locator(".modified .view-line", { hasText: /written\slater/ }).waitFor();
      await window.button("Deny").click();
      await window.idle();
    },

    async "the model's text stays text"() {
      await window.say("Markup");
      await window.sees(".reply", "<b>raw</b> <img src=x>");
      await window.sees(".reply", "[run](command:codewave.tasks)");
      assert.equal(await view.locator("main :is(b, img, a[href^=command])").count(), 0);
      const refused = await view.locator("body").evaluate(
        () =>
          new Promise((resolve) => {
            document.addEventListener("securitypolicyviolation", (event) => {
              if (event.blockedURI.includes("chart.png")) resolve(event.effectiveDirective);
            });
            new Image().src = `${location.origin}/chart.png`;
            setTimeout(resolve, 30_000, "nothing");
          }),
      );
      assert.equal(refused, "img-src");
      await window.idle();
    },

    async "a space in front sends a command as text, and Enter completes one"() {
      await window.say("/foo");
      await window.sees(".note.error", "A space in front sends it as text");
      await window.turn(() => window.say(" /foo"));
      await window.turn(() => window.say(" /tasks"));
      await window.say("/ta");
      await window.dialog.waitFor();
      await page.keyboard.press("Escape");
      await window.say("/ste");
      await window.promptHolds("/steer ");
    },

    async "a failed turn gives its reason"() {
      await window.say("Refuse");
      await window.sees(".note.error", "The *request* is wrong");
      await window.idle();
    },

    async "Tab completes a command, and the mode follows it"() {
      await window.prompt.fill("/hel");
      await window.prompt.press("Tab");
      assert.equal(await window.prompt.inputValue(), "/help ");
      await window.prompt.fill("/mod");
      await window.prompt.press("ArrowDown");
      await window.photograph("hints");
      await window.prompt.press("Tab");
      assert.equal(await window.prompt.inputValue(), "/mode ");
      await window.say("/mode plan");
      await window.sees(".note", "The mode is plan.");
      assert.equal(await view.getByLabel("Permission mode").inputValue(), "plan");
      await view.getByLabel("Permission mode").selectOption("bypass");
      await window.say("/mode");
      await window.sees(".note", "The mode is bypass.");
    },
  };
}
